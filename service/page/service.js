// Calls to the service. Each gives { status, body }, with the status 0 where no answer came, and no
// body where something else answered, such as a proxy whose service is gone.

const PATIENCE_MS = 20_000;
const PULSE_MS = 5000;

let key = ""; // Never stored: a lab's computers are shared.

export const hasKey = () => key !== "";

export function useKey(text) {
  key = text.trim().replace(/[^ -~]/g, "?"); // Such a key is wrong, but could not even be sent.
}

async function ask(route, options = { signal: AbortSignal.timeout(PATIENCE_MS) }) {
  try {
    const reply = await fetch(route, { ...options, headers: key ? { Authorization: `Bearer ${key}` } : {} });
    const isJson = reply.headers.get("Content-Type")?.includes("json");
    const body = isJson ? await reply.json() : null;
    return { status: reply.status, body: body?.model ? body : null };
  } catch {
    return { status: 0, body: null };
  }
}

export const askModel = () => ask("model");
export const askHealth = () => ask("readyz");

// A large image may take minutes, so it is given up only once the service itself falls silent.
export async function explain({ files, marks }, signal) {
  const body = new FormData();
  for (const { file, path } of files) body.append(files.length > 1 ? "channels" : "images", file, path);
  if (marks) body.append(/\.(csv|tsv|txt)$/i.test(marks.path) ? "boxes" : "masks", marks.file);
  const silence = new AbortController();
  const pulse = setInterval(async () => (await askHealth()).status || silence.abort(), PULSE_MS);
  const reply = await ask("explain", { method: "POST", body, signal: AbortSignal.any([signal, silence.signal]) });
  clearInterval(pulse);
  return reply;
}
