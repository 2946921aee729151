// The fields for a site, a trap, a date and an effort.
import { get } from "./api.js";
import { h } from "./dom.js";
import { field, suggest } from "./widgets.js";
import { t } from "./words.js";

let forms = 0;

export function placeFields(values = {}, dateHint) {
  const [sites, traps] = ["sites", "traps"].map((name) => h("datalist", { id: `${name}-${++forms}` }));
  // Known names are offered, so that one site does not become two by its spelling.
  get("/sites").then((known) => {
    suggest(sites, Object.keys(known));
    suggest(traps, [...new Set(Object.values(known).flat())]);
  });
  const input = (name, properties) => h("input", { name, value: values[name], autocomplete: "off", ...properties });
  const effort = { type: "number", min: 0.001, step: "any", inputmode: "decimal" };
  return h(
    ".fields",
    field(t("site"), input("site", { list: sites.id, maxlength: 200 })),
    field(t("trap_or_plot"), input("trap", { list: traps.id, maxlength: 200 })),
    field(t("date"), input("date", { type: "date", max: "9999-12-31" }), dateHint),
    field(t("trap_days"), input("trap_days", effort), t("trap_days_hint")),
    field(t("plants"), input("plants", effort), t("plants_hint")),
    sites, traps,
  );
}

export const placeLine = ({ site, trap, date }) => [site || t("no_site"), trap, date || t("no_date")].filter(Boolean).join(" · ");
