// Sending photos, one a request, so that a folder may hold any number and each is safe as soon as it is answered.
import { formData, send } from "./api.js";
import { poll, status } from "./status.js";
import { t } from "./words.js";

const AT_ONCE = 2;
const PHOTO_NAME = /\.(jpe?g|jpe|jfif|mpo|png|webp|tiff?|bmp|gif|avif|hei[cf])$/i;
const LEFT_OUT = /(^|\/)(\.|__MACOSX\/)|\.labelled\.jpg$/;

export const events = new EventTarget();
export const progress = {};
const waiting = [];
let senders = 0;

export const isSending = () => senders > 0;
const announce = () => events.dispatchEvent(new Event("progress"));

/** `files` are `{file, path}`. In a folder, what is not named like a photo is passed over. */
export function upload(files, fields) {
  if (!isSending()) Object.assign(progress, { total: 0, added: 0, duplicates: 0, skipped: 0, failed: [] });
  const photos = files.filter(({ path }) => !path.includes("/") || (PHOTO_NAME.test(path) && !LEFT_OUT.test(path)));
  progress.skipped += files.length - photos.length;
  progress.total += photos.length;
  for (const photo of photos) waiting.push({ ...photo, fields });
  start();
}

export function retry() {
  for (const photo of progress.failed.splice(0)) waiting.push(photo);
  start();
}

function start() {
  while (senders < AT_ONCE && waiting.length) sendAll();
  announce();
}

async function sendAll() {
  senders += 1;
  for (let photo; (photo = waiting.shift()); announce()) {
    try {
      // A browser would report the server's early refusal as a lost connection.
      if (photo.file.size > status.upload_megabytes * 1e6) throw new Error(t("too_large", { megabytes: status.upload_megabytes }));
      const [{ duplicate }] = await send("POST", "/photos", formData(photo.fields, [photo]));
      progress[duplicate ? "duplicates" : "added"] += 1;
      if (progress.added === 1) poll(); // From then on it asks often by itself.
    } catch (error) {
      progress.failed.push({ ...photo, cause: error.message });
    }
  }
  senders -= 1;
  announce();
  poll();
}

/** The files of a drop, with those in its folders. Call it before the event's handler returns. */
export async function droppedFiles({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry?.()).filter(Boolean);
  if (!entries.length) return [...files].map((file) => ({ file, path: file.name }));
  return (await Promise.all(entries.map(filesUnder))).flat();
}

async function filesUnder(entry) {
  if (entry.isFile) return [{ file: await new Promise((...settle) => entry.file(...settle)), path: entry.fullPath.slice(1) }];
  const reader = entry.createReader();
  const found = [];
  // A reader gives a hundred entries at a time.
  for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
    found.push(await Promise.all(some.map(filesUnder)));
  }
  return found.flat(2);
}

window.addEventListener("beforeunload", (event) => isSending() && event.preventDefault());
