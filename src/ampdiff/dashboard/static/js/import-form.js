// Pickers for how a file is to be read, over its first rows. Each stands for a flag of `ampdiff import`.

import {fill, h, problem, select, table} from "./dom.js";
import {duration, si} from "./format.js";

const alike = (...values) => values.map(value => [value, value]);

/** A field has `choices`, or an `example` of what to type, or else offers the file's columns. */
const FIELDS = {
  "column:time": {label: "Time column", usual: true},
  "unit:time": {label: "Time unit", usual: true, choices: alike("s", "ms", "µs", "ns", "min", "h", "d")},
  "column:current": {label: "Current column", usual: true},
  "unit:current": {label: "Current unit", usual: true, choices: alike("A", "mA", "µA", "nA")},
  "column:voltage": {label: "Voltage column", usual: true},
  "unit:voltage": {label: "Voltage unit", usual: true, choices: alike("V", "mV", "µV", "VDC")},
  rate: {label: "Sample rate, if it has no times", usual: true, example: "1 kHz"},
  voltage: {label: "Supply voltage, if it has none", usual: true, anyFile: true, example: "3.3 V"},
  "column:power": {label: "Power column"},
  "unit:power": {label: "Power unit", choices: alike("W", "mW", "µW", "kW", "MW")},
  "column:energy": {label: "Column of energy in each row"},
  "column:counter": {label: "Column of energy as a running total"},
  "unit:energy": {label: "Energy unit", choices: alike("kWh", "Wh", "mWh", "J", "mJ", "µJ")},
  shunt: {label: "Shunt that the voltage is across", example: "0.1 Ω"},
  "unit:date": {
    label: "Order of dates",
    choices: [
      ["dmy", "Day, month, year"],
      ["mdy", "Month, day, year"],
      ["ymd", "Year, month, day"],
    ],
  },
  "unit:decimal": {label: "Decimal mark", choices: alike("point", "comma")},
  "unit:outliers": {
    label: "Values far from the rest",
    choices: [
      ["gap", "Leave them out"],
      ["keep", "Keep them"],
    ],
  },
  "unit:gap": {label: "Time that no row covers", choices: [["hold", "The last value holds"]]},
  "column:series": {label: "Series", example: ""},
  "column:sheet": {label: "Sheet", example: ""},
};

function control(name, {choices, example}, columns, value) {
  if (example != null) return h("input", {name, value, placeholder: example && `such as ${example}`});
  const offered = choices ?? [...columns.map(({key, name}) => [key, name]), ["none", "None"]];
  return select({name}, [["", ""], ...offered], value);
}

function described({format, duration_s, rate_hz, lacks_voltage}) {
  const rate = rate_hz ? ` at ${si(rate_hz, "S/s")}` : "";
  const voltage = lacks_voltage ? " It has no voltage: give one to get power and energy too." : "";
  return `It reads as ${format}, ${duration(duration_s)}${rate}.${voltage}`;
}

export class ImportForm {
  constructor(fileName, {onchange, onsubmit}) {
    const stem = fileName.replace(/(?<=.)\.[^.]*(\.gz)?$/i, "");
    this.name = h("input", {name: "name", value: stem.slice(0, 100), maxlength: 100});
    this.labels = new Map();
    this.layout = null;
    this.verdict = h("div");
    this.usual = h(".fields");
    this.rare = h(".fields");
    this.more = h("details", h("summary", "More settings"), this.rare);
    this.preview = h(".preview");
    this.last = h(".row.last", h("label.grow", "Session name", this.name), h("button.primary", "Import"));
    const submit = event => {
      event.preventDefault();
      onsubmit();
    };
    const parts = [this.verdict, this.usual, this.more, this.preview, this.last];
    this.element = h("form.stack", {hidden: true, onchange, onsubmit: submit}, parts);
  }

  get fields() {
    return Object.fromEntries(new FormData(this.element));
  }

  /** `trial` is what the server made of the file, with the fields as they are. */
  show({table: rows, found, problem: message, asked}) {
    // A field that was mistyped stops the reading before the rows are seen.
    if (rows || this.layout === null) this.#layOut(rows);
    for (const [name, label] of this.labels) {
      this.#update(name, label, name in asked, asked[name], found?.fields[name]);
    }
    if (message) fill(this.verdict, problem({message}));
    else fill(this.verdict, found && h("p", described(found)));
    const isHopeless = Boolean(message) && !this.isTable && !Object.keys(asked).length && !this.isReadable;
    this.isReadable ||= !isHopeless;
    this.usual.hidden = isHopeless;
    this.last.hidden = isHopeless;
    this.element.hidden = false;
  }

  askAll() {
    this.more.open = true;
    this.element.hidden = false;
  }

  #update(name, label, isAsked, suggested, found) {
    const field = label.lastChild;
    field.setAttribute("aria-invalid", isAsked);
    if (isAsked) {
      label.hidden = false;
      if (label.parentElement === this.rare) this.usual.append(label);
    }
    // A suggestion is shown, and never chosen for the user.
    const open = suggested ? `Choose; perhaps ${suggested}` : "Choose";
    if (field.options) field.options[0].text = isAsked ? open : found ? `Found: ${found}` : "Automatic";
    else if (suggested) field.placeholder = `such as ${suggested}`;
  }

  /** Controls are rebuilt only for other columns, so that typing and focus are not disturbed. */
  #layOut(rows) {
    const columns = rows?.columns ?? [];
    const headings = columns.map(({name}) => name);
    fill(this.preview, rows && table(headings, rows.rows, {literal: true}));
    if (this.layout === JSON.stringify(columns)) return;
    this.layout = JSON.stringify(columns);
    this.isTable = Boolean(rows);
    const typed = this.fields;
    fill(this.usual);
    fill(this.rare);
    for (const [name, field] of Object.entries(FIELDS)) {
      const label = h("label", field.label, control(name, field, columns, typed[name]));
      label.lastChild.ariaLabel = field.label;
      label.hidden = !this.isTable && !field.anyFile;
      this.labels.set(name, label);
      (field.usual || typed[name] ? this.usual : this.rare).append(label);
    }
    this.more.hidden = !this.isTable;
  }
}
