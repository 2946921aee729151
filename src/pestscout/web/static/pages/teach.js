// Step 3: add a species from traits, a description or photos.
import { formData, get, send } from "../api.js";
import { debounced, fill, groupedBy, h, latestOnly, whenChanged } from "../dom.js";
import { lookAlikeList } from "../look_alikes.js";
import { roleOptions, searchSpecies, speciesLabel, traitLabel } from "../species.js";
import { poll, status } from "../status.js";
import { FAINT, traitForm } from "../trait_form.js";
import { droppedFiles } from "../uploads.js";
import { checkbox, field, filePicker, heading, select, valuesOf } from "../widgets.js";
import { listed, t } from "../words.js";

const PHOTOS_TRIED = 6;
const JOBS_SHOWN = 3;

export default function teach(choices, signal) {
  let photos = [];
  const [evidence, thumbnails, byTraits, byPhotos, jobs] = [h(".evidence"), h(".crops"), h("div"), h("div"), h(".stack", { role: "status" })];
  const problem = h("p.problem", { role: "alert" });
  const preview = latestOnly(
    () => send("POST", "/species/preview", { traits: ticks.typed(), description: description.value }),
    (answer) => {
      ticks.showRead(answer.traits);
      const read = Object.entries(answer.evidence).filter(([trait]) => answer.traits[trait]);
      const line = ([words, own]) => h("p", h("q", words), " → ", listed(own.map(([trait]) => traitLabel(trait))));
      fill(evidence, groupedBy(read.filter(([trait]) => answer.traits[trait] >= FAINT), ([, words]) => words).map(line), description.value.trim() && !read.length && h("small", t("nothing_read")));
      fill(byTraits, answer.look_alikes.length > 0 && [h("h3", t("by_traits")), lookAlikeList(answer.look_alikes)]);
    },
  );
  const ticks = traitForm(preview);
  const description = h("textarea", { name: "description", rows: 3, placeholder: t("description_example"), oninput: debounced(preview, 250) });

  function setPhotos(next) {
    for (const photo of photos) if (!next.includes(photo)) URL.revokeObjectURL(photo.url);
    photos = next;
    const drop = (photo) => setPhotos(photos.filter((other) => other !== photo));
    fill(thumbnails, photos.map((photo) => h("button.removable", { type: "button", "aria-label": `${t("remove")} ${photo.path}`, onclick: () => drop(photo) }, h("img.crop", { src: (photo.url ??= URL.createObjectURL(photo.file)), alt: "" }))));
    return tryPhotos();
  }
  const addPhotos = (files) => setPhotos([...photos, ...files]);
  // What the model takes the photos for today is what it will confuse the species with.
  const tryPhotos = latestOnly(
    () => Promise.all(photos.slice(0, PHOTOS_TRIED).map((photo) => (photo.rows ??= send("POST", "/identify", formData({ whole: true }, [photo], "file"))))),
    (answers) => {
      const votes = answers.flatMap(([row]) => row.shortlist.slice(0, 3).map((species, place) => ({ species, weight: 1 / (place + 1) / answers.length })));
      const ranked = groupedBy(votes, (vote) => vote.species).map(([species, own]) => ({ species, likeness: own.reduce((sum, vote) => sum + vote.weight, 0) }));
      fill(byPhotos, ranked.length > 0 && [h("h3", t("by_photos")), lookAlikeList(ranked.sort((one, other) => other.likeness - one.likeness).slice(0, 5))]);
    },
  );
  window.addEventListener("drop", async (event) => addPhotos(await droppedFiles(event.dataTransfer)), { signal });

  async function onsubmit(event) {
    event.preventDefault();
    const traits = Object.entries(ticks.typed()).map(([trait, strength]) => `${trait}=${strength}`).join(";");
    [problem.textContent, submit.disabled] = ["", true];
    try {
      if (photos.reduce((sum, { file }) => sum + file.size, 0) > status.upload_megabytes * 1e6) throw new Error(t("too_large", { megabytes: status.upload_megabytes }));
      await send("POST", "/species", formData({ ...valuesOf(form), traits }, photos));
      form.reset();
      ticks.reset();
      noteKnown();
      await Promise.all([setPhotos([]), preview(), poll()]);
      window.scrollTo(0, 0);
    } catch (error) {
      problem.textContent = error.message;
    }
    submit.disabled = false;
  }

  const known = h("p.notice", { role: "status" });
  function noteKnown() {
    const [best] = searchSpecies(form.elements.name.value);
    known.textContent = best?.rank === 0 && best.entry.basis ? t("known_already", { name: speciesLabel(best.entry.name) }) : "";
  }

  const text = (name, properties) => h("input", { name, maxlength: 200, autocomplete: "off", ...properties });
  const submit = h("button.primary", t("teach_it"));
  const form = h(
    "form.lesson",
    { onsubmit },
    h(
      ".stack",
      h(
        "section.card.stack",
        h(".fields", field(t("name"), text("name", { required: true, value: choices.name, oninput: noteKnown })), field(t("scientific_name"), text("scientific_name")), field(t("chinese_name"), text("chinese_name")), field(t("role"), select({ name: "role" }, [["", t("role_unstated")], ...roleOptions()]))),
        known,
        checkbox(t("put_on_watch_list"), { name: "watched", value: "true" }),
      ),
      h("section.card.stack", field(h("h2", t("description")), description, t("description_hint")), evidence),
      h("section.card.stack", h(".heading", h("div", h("h2", t("photos")), h("p", t("example_photos_hint"))), filePicker(t("choose_photos"), addPhotos, { multiple: true, accept: "image/*" })), thumbnails),
      h("section.card.stack", h("div", h("h2", t("traits")), h("p.soft", t("traits_hint"))), ticks.element),
    ),
    h("aside.card.stack", h("h2", t("confused_with")), h(".foreseen", { "aria-live": "polite" }, byTraits, byPhotos), h("p.soft", t("confused_hint")), problem, submit),
  );

  const drawJobs = whenChanged((latest) => fill(jobs, latest.map(jobCard)));
  const refresh = async () => drawJobs((await get("/jobs")).filter(({ kind }) => kind === "teach").slice(0, JOBS_SHOWN));
  return { element: h(".stack", heading(t("page teach"), t("teach_lead")), jobs, form), refresh };
}

function jobCard({ species, state, message, outcome }, place) {
  const name = speciesLabel(species);
  if (state === "failed") return !place && h(".notice.problem", h("b", t("teach_failed", { name })), h("p", message));
  if (state !== "done") return h(".notice", h("label.progress", t("teaching", { name }), h("progress")));
  return h("details.card.taught", { open: !place }, h("summary", t("taught", { name })), lookAlikeList(outcome.look_alikes));
}
