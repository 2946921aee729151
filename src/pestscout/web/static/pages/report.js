// Step 4: charts, tables, flags and exports.
import { get, query, request } from "../api.js";
import { fill, h, latestOnly, whenChanged } from "../dom.js";
import { remember } from "../route.js";
import { speciesOptions } from "../species.js";
import { toast } from "../toasts.js";
import { button, checkbox, field, formDialog, heading, options, pager, select, valuesOf } from "../widgets.js";
import { language, t } from "../words.js";

export default function report(choices) {
  const view = h("div");
  const pages = pager(15, async () => {
    await refresh();
    view.querySelector(".visits")?.scrollIntoView();
  });
  // The server's template has escaped every name, and it is the same one that makes the printed page.
  const draw = whenChanged((markup) => (view.innerHTML = markup));
  const refresh = latestOnly(
    async () => (await request("GET", `/report/view${query({ ...choices, offset: pages.offset, limit: pages.limit })}`)).text(),
    (markup) => {
      draw(markup);
      pages.show(Number(view.querySelector(".report").dataset.visits));
      printable.href = `/api/export/html${query({ ...choices, language })}`;
    },
  );

  const site = select({ name: "site" }, []);
  const listSites = (names) => fill(site, options([["", t("all_sites")], ...names.map((name) => [name, name])], choices.site));
  listSites(choices.site ? [choices.site] : []);
  get("/sites").then((sites) => listSites(Object.keys(sites)));
  const date = (name) => field(t(name), h("input", { type: "date", name, value: choices[name], max: "9999-12-31" }));
  const form = h(
    "form.card.stack.choices",
    {
      onchange() {
        remember((choices = valuesOf(form)));
        pages.offset = 0;
        return refresh();
      },
    },
    h(
      ".fields",
      field(t("species"), h("select", { name: "species" }, speciesOptions(choices.species))),
      field(t("site"), site),
      date("since"),
      date("until"),
      field(t("charts_show"), select({ name: "measure" }, ["count", "per_trap_day", "per_100_plants"].map((measure) => [measure, t(measure)]), choices.measure)),
    ),
    checkbox(t("confirmed_only"), { name: "confirmed_only", value: "true", checked: Boolean(choices.confirmed_only) }),
  );

  function exportAnnotations() {
    const fields = h(
      ".fields",
      field(t("photos"), select({ name: "confirmed_only" }, [["true", t("reviewed_photos")], ["", t("all_checked_photos")]])),
      field(t("format"), select({ name: "format" }, [["voc", "Pascal VOC"], ["yolo", "YOLO"], ["coco", "COCO"]])),
    );
    formDialog(t("export annotations"), [h("p.soft", t("annotations_lead")), fields], ({ format, confirmed_only }) => download(format, { ...choices, confirmed_only }), t("download"));
  }

  const printable = h("a.button", { target: "_blank" }, t("export html"));
  const exports = ["xlsx", "csv", "dwca"].map((format) => button(t(`export ${format}`), () => download(format, choices), { class: format === "xlsx" && "primary" }));
  const top = heading(t("step report"), null, exports[0], printable, exports.slice(1), button(t("export annotations"), exportAnnotations));
  return { element: h(".stack.report-page", top, form, view, pages.element), refresh };
}

/** By way of a request of our own, so that a refusal shows as a message and not as a broken file. */
async function download(format, choices) {
  toast(t("preparing_file"));
  const response = await request("GET", `/export/${format}${query(choices)}`);
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
  toast(t("downloaded", { name }));
}
