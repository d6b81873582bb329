// How a rail, a session and a commit are labelled, on every page alike.

import {get, link} from "./api.js";
import {badge, h, select} from "./dom.js";
import {dateTime, either, si} from "./format.js";

const TRACE_TONES = 4;
/** The usual level may rest on hundreds of runs, and a comparison analyses each. */
const MOST_USUAL_RUNS = 10;

/** The name of the colour of the nth trace. */
export const traceTone = n => `trace-${n % TRACE_TONES}`;

export const shortHash = commit => commit?.slice(0, 7);

/** The newest sessions. One is `dirty` if it measured uncommitted changes. */
export async function listSessions(limit, signal) {
  const {sessions, total, page} = await get("sessions", {limit}, signal);
  const dirty = new Set(page.dirty);
  const baselines = new Set(page.baselines);
  const marked = row => ({...row, dirty: dirty.has(row.session), baseline: baselines.has(row.session)});
  return {sessions: sessions.map(marked), total};
}

export const commitOf = ({commit, dirty}) => commit && `${shortHash(commit)}${dirty ? " with changes" : ""}`;

export const about = ({description, model, rate_hz, fed_by}) =>
  [description, model, rate_hz && si(rate_hz, "S/s"), fed_by && `fed by ${fed_by}`]
    .filter(Boolean)
    .join(" · ");

/** What every view of a rail must carry. */
export const caveats = rail => [
  rail.simulated && badge("simulated", "warn"),
  ["off", "unknown"].includes(rail.output) && badge(`output ${rail.output}: target may be unpowered`, "bad"),
  rail.false_readings && badge("readings cannot be true", "bad"),
];

export const stateBadge = state =>
  state !== "complete" && badge(state, state === "recording" ? "recording" : "bad");

export function sessionLabel(row) {
  return row.name ?? row.session;
}

export const meanOf = row => either(row, "mean_current_a", "mean_power_w");

/** What tells a session from others of its name, or of none. */
export function sessionFacts(row) {
  const means = row.means.map(rail => (row.meters.length > 1 ? `${rail.meter} ` : "") + meanOf(rail));
  const facts = [
    commitOf(row),
    row.mode && `mode ${row.mode}`,
    means.length > 1 ? `means ${means.join(", ")}` : means.length > 0 && `${means[0]} overall`,
    row.means.some(rail => rail.simulated) && "simulated",
    row.started_at && dateTime(row.started_at),
  ];
  return facts.filter(Boolean).join(" · ");
}

/** A session as a choice in a checklist. */
export const sessionChoice = row => [
  row.session,
  [sessionLabel(row), " ", h("span.faint", sessionFacts(row))],
];

/** With `usual`, the baseline is the runs that make the bench's usual level. */
export function comparisonLink({baseline, candidate, usual}) {
  if (!usual) return link("compare", {baseline, candidate});
  return link("compare", {baseline: baseline.slice(-MOST_USUAL_RUNS), candidate, usual: 1});
}

/** Chooses among modes and set-ups, whose runs cannot be compared with each other. */
export function seriesPicker(series, shown, choose) {
  if (series.length < 2) return shown?.mode ? badge(shown.name) : "";
  const choices = series.map(({name}) => [name, name]);
  return select({"aria-label": "Mode", onchange: event => choose(event.target.value)}, choices, shown.name);
}
