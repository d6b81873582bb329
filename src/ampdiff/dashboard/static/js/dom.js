// Builds elements. Text is only ever added as text.

import {percent} from "./format.js";

/** A number and the word after it, as in `core/markup.py`. */
const FIGURE = /((?:± ?|[-+−])?\b\d[\d.,]{0,15} [A-Za-zµμΩ°%/]{1,10})/;

/** h("p.faint", {title: "…", onclick}, "text", child, [more]). Null and false children are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach(pair => element.style.setProperty(...pair));
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  const present = children.flat(Infinity).filter(child => child || child === 0);
  // A drawing or an option holds no span, and its text never wraps.
  const mayWrap = element instanceof HTMLElement && !(element instanceof HTMLOptionElement);
  const isProse = child => mayWrap && typeof child === "string";
  element.replaceChildren(...present.map(child => (isProse(child) ? unbroken(child) : child)));
  return element;
}

/** Keeps each number on one line with its unit. Unlike a no-break space, this leaves copied text as it was. */
function unbroken(text) {
  const pieces = text.split(FIGURE);
  if (pieces.length === 1) return text;
  const whole = document.createElement("span");
  const figure = textContent =>
    Object.assign(document.createElement("span"), {className: "unbroken", textContent});
  whole.append(...pieces.map((piece, n) => (n % 2 ? figure(piece) : piece)));
  return whole;
}

const shown = new WeakMap();

/** Rebuilds only when `facts` change, so that focus and selected text survive polling. */
export function fillIfChanged(element, facts, build) {
  const key = JSON.stringify(facts);
  if (shown.get(element) !== key) fill(element, build());
  shown.set(element, key);
}

export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);
export const panel = (title, ...body) => h("section.panel", h("h2", title), body);
export const empty = (title, ...advice) => h(".empty", h("h2", title), h("p", advice));
export const loading = text => h("p.loading", {role: "status"}, text);
export const problem = error => h(".notice.bad", {role: "alert"}, error.message);
export const warnings = texts => (texts ?? []).map(text => h(".notice", text));
export const button = (label, onclick, attributes = {}) =>
  h("button", {type: "button", onclick, ...attributes}, label);
export const percentOf = share => `${Math.min(Math.max(share, 0), 1) * 100}%`;
export const bar = share => h("span.bar", {style: {"--share": percentOf(share)}});

export const shareCell = (share, note) =>
  h("span.share", bar(share), percent(share), note && h("span.faint", note));

/** A large figure, such as "187 µA", under its name. */
export function readout(name, figure, note) {
  const [number, ...unit] = figure.split(" ");
  return h(
    ".readout",
    h("dt", name),
    h("dd", number, " ", h("small", unit.join(" "))),
    note && h("dd.note", note),
  );
}

/** Days of battery as the server words them: one figure, or those before and after. */
export function batteryReadout({name, days, note}) {
  const units = days.map(text => text.split(" ")[1]);
  const numbers = days.map(text => text.split(" ")[0]);
  if (new Set(units).size === 1) return readout(name, `${numbers.join("→")} ${units[0]}`, note);
  return readout(name, days.join("→").replace(" ", "\u00a0"), note);
}

/** A heading that starts with ">" is that of a column of numbers, unless the headings are a file's `literal` text. */
export function table(headings, rows, {literal = false} = {}) {
  const kinds = headings.map(heading => (!literal && heading.startsWith(">") ? "number" : ""));
  const names = headings.map((heading, n) => heading.slice(kinds[n] ? 1 : 0));
  const head = names.map((name, n) => h(`th.${kinds[n]}`, {scope: "col"}, name));
  // On a phone a row wraps, and each cell shows its own heading.
  const cellsOf = row => row.map((cell, n) => h(`td.${kinds[n]}`, {"data-name": names[n] || null}, [cell]));
  const body = rows.map(row => h("tr", cellsOf(row)));
  return h(".scroll", h(literal ? "table" : "table.wraps", h("thead", h("tr", head)), h("tbody", body)));
}

/** A row of buttons, of which one is pressed. `choices` holds [value, label] pairs. */
export function switcher(name, choices, chosen, onchoose) {
  const buttons = choices.map(([value, label]) =>
    button(label, () => {
      group.show(value);
      onchoose(value);
    }),
  );
  const group = h(".switcher", {role: "group", "aria-label": name}, buttons);
  group.show = value =>
    buttons.forEach((each, n) => each.setAttribute("aria-pressed", choices[n][0] === value));
  group.show(chosen);
  return group;
}

/** A drop-down list. `choices` holds [value, label] pairs. */
export const select = (attributes, choices, chosen) =>
  h(
    "select",
    attributes,
    choices.map(([value, label]) => h("option", {value, selected: value === chosen}, label)),
  );

/** A button that opens a list to tick one or more of. `choices` holds [value, label] pairs. */
export function checklist(name, summary, choices, chosen, onchoose) {
  const boxes = choices.map(([value]) => h("input", {type: "checkbox", value}));
  const ticked = () => boxes.filter(box => box.checked).map(box => box.value);
  const apply = button("Show", () => finish(ticked()), {class: "primary"});
  const check = () => (apply.disabled = !ticked().length);
  const tickAll = checked => () => {
    for (const box of boxes) box.checked = checked;
    check();
  };
  const only = value => button("Only", () => finish([value]), {class: "link"});
  const rows = choices.map(([value, label], n) =>
    h(".choice", h("label", boxes[n], h("span", label)), only(value)),
  );
  const list = h(".choices", {onchange: check}, rows);
  let dialog;
  const finish = values => {
    dialog.close();
    onchoose(values);
  };
  const open = () => {
    dialog = modal(
      name,
      list,
      h(".row", apply, button("All", tickAll(true)), button("None", tickAll(false))),
    );
    for (const box of boxes) box.checked = chosen.includes(box.value);
    check();
  };
  return button(h("span.clipped", `${name}: ${summary}`), open, {class: "picker", "aria-haspopup": "dialog"});
}

/** Opens a dialog, which is gone once it is closed. */
export function modal(title, ...body) {
  const dialog = h(
    "dialog",
    {"aria-label": title, onclose: () => dialog.remove()},
    h(
      ".row",
      h("h2.grow", title),
      button("Close", () => dialog.close()),
    ),
    body,
  );
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/** News that outlasts the page or the dialog that it came from. */
export function announce(...news) {
  const notice = h(
    ".notice.row",
    h("span.grow", news),
    button("Dismiss", () => notice.remove()),
  );
  document.getElementById("news").append(notice);
}

/** A style sheet's colour, resolved for a canvas. */
export function colour(name) {
  const probe = document.body.appendChild(h("i", {style: {color: `var(--${name})`}}));
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}
