// What a job shows: a result for each of its scenes, with an entry for the image or for each object.

const WAITING = "Not scored yet.";

export const MARKS = {
  scored: (entry) => !entry.error,
  review: (entry) => entry.review && !entry.error,
  novel: (entry) => entry.novel,
  failed: (entry) => Boolean(entry.error) && !entry.waiting,
  waiting: (entry) => Boolean(entry.waiting),
};

export function resultsOf({ files, reply }) {
  const title = files.map(({ path }) => path).join(", ");
  if (!reply?.predictions) {
    const error = reply?.error ?? WAITING;
    return [{ title, entries: [{ name: files[0].path, error, waiting: !reply, review: true, novel: false }] }];
  }
  return [...Map.groupBy(reply.predictions, (entry) => entry.scene ?? null)].map(([scene, entries]) => {
    const field = reply.fields?.find((field) => field.scene === scene);
    const drawn = field ?? entries[0];
    const [preview, heat] = [take(drawn, "preview"), take(drawn, "heat_map")];
    return { title: scene === null ? title : `${title}: ${scene}`, entries, colours: field?.colours, preview, heat };
  });
}

// A blob may go to disk, where the text of thousands of pictures would fill the page's memory.
function take(owner, name) {
  if (!owner[name]) return null;
  const bytes = Uint8Array.from(atob(owner[name].split(",")[1]), (byte) => byte.charCodeAt(0));
  delete owner[name];
  return URL.createObjectURL(new Blob([bytes], { type: "image/jpeg" }));
}

export function release({ preview, heat }) {
  for (const url of [preview, heat]) if (url) URL.revokeObjectURL(url);
}

export const count = (entries, mark) => entries.filter(MARKS[mark]).length;
export const leading = (entries) => entries.find((entry) => entry.error) ?? entries[0];
