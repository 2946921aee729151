// Controls that several pages use.
import { fill, h } from "./dom.js";
import { poll } from "./status.js";
import { t } from "./words.js";

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));
export const checkbox = (label, properties) => h("label.check", h("input", { type: "checkbox", ...properties }), h("span", label));
export const empty = (...children) => h(".empty", children);
export const heading = (title, lead, ...tools) => h(".heading", h("div", h("h1", title), lead && h("p", lead)), h(".row", tools));

export function button(label, onclick, { shortcut, ...properties } = {}) {
  const key = shortcut && h("kbd", { "aria-hidden": "true" }, shortcut);
  return h("button", { type: "button", onclick, "aria-keyshortcuts": shortcut, ...properties }, label, key);
}

/** From pairs of value and label. */
export const options = (pairs, chosen) => pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
export const select = (properties, pairs, chosen) => h("select", properties, options(pairs, chosen));
export const suggest = (datalist, values) => fill(datalist, values.map((value) => h("option", { value })));

export function table(headers, rows) {
  const labelled = (cells) => cells.map((cell, column) => h("td", { "data-label": headers[column] }, cell));
  return h("table.list", h("thead", h("tr", headers.map((header) => h("th", header)))), h("tbody", rows.map((cells) => h("tr", labelled(cells)))));
}

export function meter(share) {
  return h("meter", { value: Math.max(share, 0), "aria-hidden": "true" });
}

/** A button that opens the system's chooser. */
export function filePicker(label, onfiles, { primary, ...properties } = {}) {
  const input = h("input", { type: "file", hidden: true, ...properties });
  input.addEventListener("change", () => {
    const files = [...input.files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));
    input.value = "";
    if (files.length) onfiles(files);
  });
  return h("span", button(label, () => input.click(), { class: primary && "primary" }), input);
}

export function pager(size, onturn) {
  const element = h(".pager");
  const self = { element, offset: 0, limit: size, show };
  const turn = async (step) => {
    self.offset = Math.max(self.offset + step * size, 0);
    await onturn();
  };
  function show(total) {
    if (self.offset && self.offset >= total) return void turn(-Math.ceil((self.offset - total + 1) / size));
    const last = Math.min(self.offset + size, total);
    fill(element, total > size && [
      button(t("previous"), () => turn(-1), { disabled: !self.offset, "data-key": "previous" }),
      h("span", t("range", { first: self.offset + 1, last, total })),
      button(t("next"), () => turn(1), { disabled: last === total, "data-key": "next" }),
    ]);
  }
  return self;
}

export const valuesOf = (form) => Object.fromEntries(new FormData(form));

/** A modal window, which Escape closes. */
export function dialog(title, ...children) {
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, h("h2", title), children);
  document.body.append(element);
  element.showModal();
  return element;
}

/** Stays open, with the cause, if `save` is refused. */
export function formDialog(title, fields, save, label = t("save")) {
  const problem = h("p.problem", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await save(valuesOf(event.target));
      element.close();
      await poll();
    } catch (error) {
      problem.textContent = error.message;
    }
  }
  const buttons = h(".row.end", button(t("cancel"), () => element.close()), h("button.primary", label));
  const element = dialog(title, h("form.stack", { onsubmit }, fields, problem, buttons));
}
