// The files that were given, in order. Each is kept until the service has judged it.
//
// A job is one request: the `files` of an image, and perhaps one that `marks` its objects. It has a
// `reply` once it is done, and that holds an `error` if it failed as a whole.

import { MAX_BODY_BYTES, RETRY_SECONDS } from "./constants.js";
import { isSame } from "./files.js";
import { askHealth, askModel, explain, hasKey } from "./service.js";

// A file that keeps breaking its request, or the service, must not hold up the others for ever.
const MOST_TRIES = 3;

const SILENT = "The service does not answer. It may have stopped.";
const SICK = "The service's model has stopped working. Its log says why.";
const BUSY = "The service is busy with other requests.";

const uploadsOf = ({ files, marks }) => (marks ? [...files, marks] : files);

export class Queue {
  jobs = [];
  model = null; // That of every reply here, so that no table mixes the answers of two.
  hindrance = null; // Why nothing is sent: its `text`, and whether it `needs` a key or a new start.

  #byNames = new Map();
  #request = new AbortController();
  #alarm = Promise.withResolvers(); // It also ends a rest that begins after it has rung.
  #changed;

  // `changed` is called after every change, with the job if it was to one.
  constructor(changed) {
    this.#changed = changed;
  }

  // Tells whether the job was taken. One that is here already is taken only if it failed.
  async add(job) {
    const names = JSON.stringify(uploadsOf(job).map(({ path }) => path));
    const namesakes = this.#byNames.get(names) ?? [];
    for (const known of namesakes) {
      if (known.reply?.error) this.#reset(Object.assign(known, job));
      else if (await isSame(uploadsOf(known), uploadsOf(job))) return false;
      else continue;
      return true;
    }
    this.#byNames.set(names, [...namesakes, job]);
    this.jobs.push(job);
    this.#reset(job);
    return true;
  }

  retry() {
    this.#alarm.resolve();
  }

  retryFailed() {
    for (const job of this.jobs) if (job.reply?.error) this.#reset(job);
  }

  startAgain() {
    for (const job of this.jobs) this.#reset(job);
  }

  clear() {
    this.jobs = [];
    this.#byNames.clear();
    this.#request.abort();
    this.#changed();
    this.retry();
  }

  async run() {
    for (;;) {
      this.#hinder(await this.#connect());
      while (!this.hindrance) {
        const job = this.jobs.find((job) => !job.reply);
        if (!job) await this.#rest();
        else if (!(await this.#send(job))) break;
      }
      if (this.hindrance) await this.#rest(this.hindrance.needs === "key" ? null : RETRY_SECONDS);
    }
  }

  #reset(job) {
    Object.assign(job, { reply: null, tries: 0 });
    this.#changed(job);
    if (!this.hindrance || this.hindrance.needs === "start") this.retry();
  }

  async #rest(seconds) {
    if (seconds) setTimeout(this.#alarm.resolve, 1000 * seconds);
    await this.#alarm.promise;
    this.#alarm = Promise.withResolvers();
  }

  #hinder(hindrance) {
    this.hindrance = hindrance;
    this.#changed();
  }

  // Gives the hindrance, if any.
  async #connect() {
    const offered = hasKey();
    const { status, body } = await askModel();
    if (!body) return { text: SILENT };
    if (status === 401) return { text: offered ? "That key is wrong." : "This service needs an API key.", needs: "key" };
    if (status !== 200) return { text: body.error };
    if (body.model !== this.model?.model) {
      if (this.jobs.some((job) => job.reply?.predictions)) {
        return { text: `The service has another model, ${body.model}, than gave these results.`, needs: "start" };
      }
      this.model = body;
    }
    return (await askHealth()).status === 503 ? { text: SICK } : null;
  }

  // Tells whether to go on at once. If not, the job waits and `#connect` finds out why.
  async #send(job) {
    const finish = (reply) => {
      job.reply = reply;
      this.#changed(job);
      return true;
    };
    const fault = await faultOf(job);
    if (!this.jobs.includes(job)) return true;
    if (fault) return finish({ error: fault });
    const { signal } = (this.#request = new AbortController());
    const { status, body } = await explain(job, signal);
    if (signal.aborted) return true;
    if (status === 429) {
      this.#hinder({ text: BUSY });
      return false;
    }
    if (!body || status === 408 || status === 500) {
      const silence = `It was sent ${MOST_TRIES} times, and got ${status ? `only the status ${status}` : "no answer"}.`;
      if (++job.tries === MOST_TRIES) finish({ error: body?.error ?? silence });
      return false;
    }
    if ([401, 403, 503].includes(status) || body.model !== this.model.model) return false;
    // A browser escapes quotation marks in the name that it sends.
    if (job.files.length === 1) for (const entry of body.predictions ?? []) entry.name = job.files[0].path;
    return finish(body);
  }
}

// A browser reports these just as it does a service that has stopped, so they are looked for first.
async function faultOf(job) {
  const uploads = uploadsOf(job);
  if (uploads.reduce((bytes, { file }) => bytes + (file?.size ?? 0), 0) > MAX_BODY_BYTES) {
    return `It is over ${MAX_BODY_BYTES >> 20} MiB. Score it with \`bioensemble predict\`.`;
  }
  for (const { file, path, fault } of uploads) {
    if (fault) return `${path} ${fault}`;
    try {
      await file.slice(0, 1).arrayBuffer();
    } catch {
      return `${path} has been moved or changed, or cannot be read. Choose it again.`;
    }
  }
  return null;
}
