// Figures as a person reads them. An unknown one is a dash, never a zero.

const PREFIXES = ["p", "n", "µ", "m", "", "k", "M", "G", "T"];
const UNKNOWN = "–";
/** No meter resolves this: it is what is left when equal figures are subtracted. */
const ROUNDING_ERROR = 1e-15;

export const UNITS = {current_a: "A", power_w: "W", voltage_v: "V"};
export const NAMES = {current_a: "Current", power_w: "Power", voltage_v: "Voltage"};

export function si(value, unit, digits = 3) {
  if (!Number.isFinite(value)) return UNKNOWN;
  if (Math.abs(value) < ROUNDING_ERROR) return `0 ${unit}`;
  const magnitude = Number(value.toExponential(digits - 1).split("e")[1]);
  const step = Math.min(Math.max(Math.floor(magnitude / 3), -4), 4);
  const decimals = Math.min(Math.max(digits - 1 - magnitude + 3 * step, 0), 12);
  return `${(value / 1000 ** step).toFixed(decimals).replace("-", "−")} ${PREFIXES[step + 4]}${unit}`;
}

/** With no trailing zeros, for an axis. */
export const tickLabel = (value, unit) =>
  si(value, unit, 7)
    .replace(/(\.\d*?)0+ /, "$1 ")
    .replace(". ", " ");

export function percent(share, sign = "") {
  if (!Number.isFinite(share)) return UNKNOWN;
  const size = Math.abs(share) * 100;
  const decimals = size >= 9.95 && (size <= 99 || size >= 99.95) ? 0 : size >= 0.095 || !size ? 1 : 2;
  return `${share < 0 ? "−" : sign}${size.toFixed(decimals)}%`;
}

export function duration(seconds) {
  if (!Number.isFinite(seconds)) return UNKNOWN;
  const units = [
    ["days", 86400, 172800],
    ["h", 3600, 7200],
    ["min", 60, 120],
    ["s", 1, 0.9995],
  ];
  const [unit, size] = units.find(([, , from]) => seconds >= from) ?? [];
  return unit ? `${Number((seconds / size).toPrecision(3))} ${unit}` : si(seconds, "s");
}

const decimalsFor = step => Math.min(Math.max(-Math.floor(Math.log10(step) + 1e-9), 0), 12);
const two = number => String(number).padStart(2, "0");

/** Time from the start, such as 12.5 s or 1:02:03.5: as fine as `step` needs, in the form that suits `end`. */
export function elapsed(seconds, step = 1, end = seconds) {
  if (end < 1) return `${Math.abs(seconds * 1000).toFixed(decimalsFor(step * 1000))} ms`;
  const [whole, fraction] = Math.abs(seconds).toFixed(decimalsFor(step)).split(".");
  const rest = fraction ? `.${fraction}` : "";
  if (end < 100) return `${whole}${rest} s`;
  const [days, hours, minutes] = [whole / 86400, (whole / 3600) % 24, (whole / 60) % 60].map(Math.floor);
  if (step >= 86400) return `${days} d`;
  return `${days ? `${days} d ` : ""}${end >= 3600 ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}${rest}`;
}

/** A household's energy is known in watt-hours. */
export const energy = (joules, digits) =>
  joules >= 36000 ? si(joules / 3600, "Wh", digits) : si(joules, "J", digits);

/** The time of day in the viewer's zone, to the millisecond at most. */
export function clock(unixSeconds, step = 1) {
  const date = new Date(Math.round(unixSeconds * 1000));
  if (step >= 43200) return date.toLocaleDateString(undefined, {month: "short", day: "numeric"});
  const fraction = step < 1 ? `.${String(date.getMilliseconds()).padStart(3, "0")}` : "";
  return `${two(date.getHours())}:${two(date.getMinutes())}${step < 60 ? `:${two(date.getSeconds())}${fraction}` : ""}`;
}

/** The viewer's zone at that time, such as UTC+01:00. */
export function zone(unixSeconds) {
  const minutes = -new Date(unixSeconds * 1000).getTimezoneOffset();
  const size = Math.abs(minutes);
  return minutes ? `UTC${minutes < 0 ? "-" : "+"}${two(Math.floor(size / 60))}:${two(size % 60)}` : "UTC";
}

/** From ISO 8601 or Unix seconds. */
export function dateTime(time) {
  if (time == null) return UNKNOWN;
  const date = new Date(typeof time === "number" ? time * 1000 : time);
  const day = `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
  return `${day} ${clock(date / 1000, 60)} ${zone(date / 1000)}`;
}

/** A figure that an answer gives by current or else by power, such as `mean_a` or `mean_w`. */
export function either(row, ...keys) {
  const key = keys.find(each => row[each] != null);
  return key ? si(row[key], key.at(-1).toUpperCase()) : UNKNOWN;
}

/** What a wake, a stage or an episode takes. */
export const cost = row => (row.charge_c == null ? energy(row.energy_j) : si(row.charge_c, "C"));

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** `sleep_floor` as "Sleep floor". */
export const words = key => key[0].toUpperCase() + key.slice(1).replaceAll("_", " ");
