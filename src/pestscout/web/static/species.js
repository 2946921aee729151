// The survey's species and traits, in the reader's language.
import { get } from "./api.js";
import { h } from "./dom.js";
import { options } from "./widgets.js";
import { language, t } from "./words.js";

const ROLES = ["pest", "natural enemy", "other"];

export const alphabet = new Intl.Collator(language);

export let species = new Map();
export let traits = new Map();

export async function loadSpecies({ withTraits }) {
  const [entries, known] = await Promise.all([get("/species"), withTraits && get("/traits")]);
  entries.sort((one, other) => alphabet.compare(labelOf(one), labelOf(other)));
  species = new Map(entries.map((entry) => [entry.name, entry]));
  if (known) traits = new Map(known.map((trait) => [trait.name, trait]));
}

const labelOf = (entry) => (language === "zh" && entry.chinese_name) || entry.name;
export const speciesLabel = (name) => labelOf(species.get(name) ?? { name });

export function traitLabel(name) {
  if (name.startsWith("not ")) return t("not_trait", { trait: traitLabel(name.slice(4)) });
  const trait = traits.get(name);
  return trait ? `${groupLabel(trait)} ${trait.value}` : name;
}

export const groupLabel = (trait) => (language === "zh" ? trait.group.replace(/(?<=\p{sc=Han}) /u, "") : trait.group);

/** The label, with the scientific name after it. */
export function speciesName(name) {
  const scientific = species.get(name)?.scientific_name;
  return [speciesLabel(name), scientific && scientific !== name && [" ", h("small.latin", scientific)]];
}

/** Only for a species that is no pest, so that a natural enemy is never read as one. */
export function roleTag(name) {
  const role = species.get(name)?.role;
  return Boolean(role) && role !== "pest" && h("span.tag", { class: role === "natural enemy" && "friend" }, t(role));
}

/** The options of a list to choose from, pests first. */
export function speciesOptions(chosen) {
  const groups = ROLES.map((role) => [role, [...species.values()].filter((entry) => (entry.role || "pest") === role)]);
  return [
    options([["", t("all_species")]], chosen),
    groups.map(([role, own]) => own.length > 0 && h("optgroup", { label: t(`group ${role}`) }, options(own.map((entry) => [entry.name, labelOf(entry)]), chosen))),
  ];
}

export function findingLabel(finding) {
  return finding.species ? speciesLabel(finding.species) : t(finding.standing);
}

export function searchSpecies(text) {
  const wanted = text.trim().toLowerCase();
  const rank = (entry) => {
    const names = [entry.name, entry.chinese_name, entry.scientific_name, ...entry.aliases].map((name) => name.toLowerCase());
    const tests = [(name) => name === wanted, (name) => name.startsWith(wanted), (name) => name.includes(wanted)];
    return wanted ? tests.findIndex((test) => names.some(test)) : 1;
  };
  const ranked = [...species.values()].map((entry) => ({ entry, rank: rank(entry) }));
  return ranked.filter(({ rank }) => rank >= 0).sort((one, other) => one.rank - other.rank);
}

export const roleOptions = () => ROLES.map((role) => [role, t(role)]);
