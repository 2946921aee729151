// Step 1: add photos, and watch the results arrive.
import { get } from "../api.js";
import { debounced, fill, h, latestOnly, whenChanged } from "../dom.js";
import { photoCard } from "../photo_card.js";
import { placeFields } from "../place_form.js";
import { remember } from "../route.js";
import { alphabet, speciesLabel } from "../species.js";
import { events, status } from "../status.js";
import * as uploads from "../uploads.js";
import { button, checkbox, empty, field, filePicker, heading, pager, select, suggest, valuesOf } from "../widgets.js";
import { number, t } from "../words.js";

const FAILURES_SHOWN = 5;
let typed = {}; // Kept while other pages are open, but not overnight, when it would mislabel the next day's photos.

export default function identify(choices, signal) {
  const [sending, totals, grid] = [h(".stack", { role: "status" }), h(".totals"), h(".photo-grid")];
  const form = uploadForm();
  const add = (files) => form.reportValidity() && uploads.upload(files, valuesOf(form));
  const zone = h(
    ".dropzone",
    h("strong", t("drop_here")),
    h(".row", filePicker(t("choose_photos"), add, { multiple: true, accept: "image/*,.heic,.heif", primary: true }), filePicker(t("choose_folder"), add, { webkitdirectory: true })),
  );
  const listen = (target, name, handle) => target.addEventListener(name, handle, { signal });
  listen(window, "dragover", () => zone.classList.add("over"));
  listen(window, "dragleave", () => zone.classList.remove("over"));
  listen(window, "drop", async (event) => {
    zone.classList.remove("over");
    add(await uploads.droppedFiles(event.dataTransfer));
  });

  const showSending = () => fill(sending, uploadReport());
  const showTotals = whenChanged((...counts) => fill(totals, ["photos", "specimens", "unreviewed"].map((key, place) => h("span", h("b", number(counts[place])), " ", t(`total ${key}`)))));
  const showStatus = () => showTotals(status.photos, status.specimens, status.unreviewed);
  listen(uploads.events, "progress", showSending);
  listen(events, "status", showStatus);
  showSending();
  showStatus();

  const cards = new Map(); // A card that has not changed is kept, so that its picture does not blink.
  const draw = whenChanged((photos) => {
    const keys = photos.map((photo) => JSON.stringify(photo));
    for (const key of cards.keys()) if (!keys.includes(key)) cards.delete(key);
    keys.forEach((key, place) => cards.has(key) || cards.set(key, photoCard(photos[place])));
    fill(grid, photos.length ? keys.map((key) => cards.get(key)) : empty(t(status.photos ? "no_photo_fits" : "no_photos")));
  });
  const pages = pager(24, () => refresh());
  const refresh = latestOnly(
    () => get("/photos", { ...choices, offset: pages.offset, limit: pages.limit }),
    ({ total, photos }) => (draw(photos), pages.show(total)),
  );
  function choose({ target }) {
    remember(Object.assign(choices, { [target.name]: target.value }));
    pages.offset = 0;
    return refresh();
  }
  const states = [["", t("all_photos")], ...["checked", "not_checked", "unreadable"].map((state) => [state, t(state)]), ["empty", t("none_found")]];
  const isNarrowed = choices.visit || choices.species;
  const filters = h(
    ".row",
    isNarrowed && h("a.button", { href: "#/identify" }, choices.species ? speciesLabel(choices.species) : t("one_visit"), " ✕"),
    h("input", { type: "search", name: "search", value: choices.search, placeholder: t("search_photos"), "aria-label": t("search_photos"), oninput: debounced(choose, 250) }),
    select({ name: "state", "aria-label": t("state"), onchange: choose }, states, choices.state),
  );
  const element = h(
    ".stack",
    heading(t("step identify"), t("identify_lead")),
    !isNarrowed && h("section.card.stack", form, zone, sending),
    h(".heading", totals, filters),
    grid,
    pages.element,
  );
  return { element, refresh };
}

function uploadForm() {
  const crops = h("datalist", { id: "crops" });
  const crop = field(t("crop"), h("input", { name: "crop", value: typed.crop, list: crops.id, autocomplete: "off" }), t("crop_hint"));
  crop.hidden = true;
  get("/crops").then((names) => {
    suggest(crops, names.sort(alphabet.compare));
    crop.hidden = !names.length;
  });
  const fields = placeFields(typed, t("date_hint"));
  fields.append(crop, crops);
  const form = h(
    "form.stack",
    { onsubmit: (event) => event.preventDefault(), oninput: () => (typed = valuesOf(form)) },
    fields,
    checkbox(t("whole"), { name: "whole", value: "true", checked: Boolean(typed.whole) }),
  );
  return form;
}

function uploadReport() {
  const { total, added, duplicates, skipped, failed } = uploads.progress;
  if (total === undefined) return [];
  const done = added + duplicates + failed.length;
  const outcome = [t("added", { count: added }), duplicates && t("duplicates", { count: duplicates }), skipped && t("skipped", { count: skipped })];
  return [
    uploads.isSending() ? h("label.progress", t("sending", { done, total }), h("progress", { value: done, max: total })) : h("p", outcome.filter(Boolean).join(" ")),
    failed.length > 0 && h(
      ".notice.problem",
      h("b", t("not_added", { count: failed.length })),
      failed.slice(0, FAILURES_SHOWN).map(({ path, cause }) => h("p", `${path}: ${cause}`)),
      button(t("try_again"), uploads.retry),
    ),
  ];
}
