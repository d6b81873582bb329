// How a rail, a session and a commit are labelled, on every page alike.

import {badge} from "./dom.js";
import {dateTime, either, si} from "./format.js";

const TRACE_TONES = 4;

/** The name of the colour of the nth trace. */
export const traceTone = n => `trace-${n % TRACE_TONES}`;

export const shortHash = commit => commit?.slice(0, 7);

export const about = ({description, model, rate_hz, fed_by}) =>
  [description, model, rate_hz && si(rate_hz, "S/s"), fed_by && `fed by ${fed_by}`]
    .filter(Boolean)
    .join(" · ");

/** What every view of a rail must carry. */
export const caveats = rail => [
  rail.simulated && badge("simulated", "warn"),
  ["off", "unknown"].includes(rail.output) && badge(`output ${rail.output}: target may be unpowered`, "bad"),
];

export const stateBadge = state =>
  state !== "complete" && badge(state, state === "recording" ? "recording" : "bad");

export function sessionLabel(row) {
  return row.name ?? row.session;
}

export const meanOf = row => either(row, "mean_current_a", "mean_power_w");

/** What tells a session from others of its name, or of none. */
export function sessionFacts(row) {
  const facts = [
    row.commit && shortHash(row.commit),
    row.mode && `mode ${row.mode}`,
    row.means.map(meanOf).join(", "),
    row.means.some(rail => rail.simulated) && "simulated",
    row.started_at && dateTime(row.started_at),
  ];
  return facts.filter(Boolean).join(" · ");
}
