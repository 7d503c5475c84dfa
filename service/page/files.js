// From what was dropped or chosen to uploads. Each has a `path`, and a `file` or else a `fault`.

import { CLUTTER, IMAGE_SUFFIXES, ZARR_MARKERS } from "./constants.js";

const COMPARED_BYTES = 1 << 22;

export const uploadOf = (file) => ({ file, path: file.webkitRelativePath || file.name });

// The items are gone once the event has been handled, so all are taken before the first wait.
export async function dropped({ items }) {
  const found = [...items]
    .filter((item) => item.kind === "file")
    .map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? walk(entry) : uploadOf(item.getAsFile());
    });
  return (await Promise.all(found)).flat();
}

async function walk(entry) {
  const path = entry.fullPath.slice(1);
  try {
    if (entry.isFile) return [{ path, file: await new Promise(entry.file.bind(entry)) }];
    const [reader, entries] = [entry.createReader(), []];
    // A call gives only some of a folder's entries.
    for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length; ) entries.push(...some);
    return (await Promise.all(entries.map(walk))).flat();
  } catch {
    return [{ path, fault: "cannot be read. Check that it is there, and open to you." }];
  }
}

// Keeps a folder's images, in the order of their names. A file that was given by itself always stays.
export async function imagesAmong(uploads) {
  const zarrs = new Set(uploads.map(zarrOf).filter(Boolean));
  const isInZarr = (path) => foldersOf(path).some((folder) => zarrs.has(folder));
  const [alone, inFolders] = [[], []];
  let skipped = 0;
  for (const upload of uploads.filter(({ path }) => !isInZarr(path))) {
    if (!upload.path.includes("/")) alone.push(upload);
    else if (await isImage(upload)) inFolders.push(upload);
    else skipped += 1;
  }
  for (const path of zarrs) {
    if (!isInZarr(path)) inFolders.push({ path, fault: "is a Zarr folder. Zip it, and give the zip file." });
  }
  const { compare } = new Intl.Collator("en", { numeric: true });
  return { images: [...alone, ...inFolders.sort((a, b) => compare(a.path, b.path))], skipped };
}

const foldersOf = (path) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));

function zarrOf({ path }) {
  const folders = foldersOf(path);
  const isMarker = ZARR_MARKERS.includes(path.split("/").at(-1));
  return folders.find((folder) => /\.zarr$/i.test(folder)) ?? (isMarker && folders.at(-1));
}

async function isImage({ file, path, fault }) {
  const name = path.toLowerCase();
  if (name.split("/").slice(1).some((part) => part.startsWith(".") || CLUTTER.includes(part))) return false;
  if (fault || IMAGE_SUFFIXES.some((suffix) => name.endsWith(suffix))) return true;
  return (await file.slice(128, 132).text().catch(() => "")) === "DICM"; // It often has no suffix.
}

// Goes by the bytes, since a microscope's files of two wells may share name, size and time.
export async function isSame(uploads, others) {
  const bytes = async (file, start) => new Uint8Array(await file.slice(start, start + COMPARED_BYTES).arrayBuffer());
  try {
    for (const [number, { file }] of uploads.entries()) {
      const other = others[number].file;
      if (file?.size !== other?.size) return false;
      for (let start = 0; start < file?.size; start += COMPARED_BYTES) {
        const [ours, theirs] = await Promise.all([bytes(file, start), bytes(other, start)]);
        if (ours.some((byte, place) => byte !== theirs[place])) return false;
      }
    }
    return true;
  } catch {
    return false; // The first has changed on the disk.
  }
}
