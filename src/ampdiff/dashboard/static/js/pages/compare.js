// Two sessions side by side, under the verdict and its parts.

import {get, link, remember} from "../api.js";
import {
  badge,
  button,
  empty,
  fill,
  h,
  loading,
  panel,
  percentOf,
  problem,
  readout,
  table,
  warnings,
} from "../dom.js";
import {dateTime, percent, si, signed, words} from "../format.js";
import {traceTone, sessionLabel} from "../labels.js";
import {selectionPanel, whenStill} from "../selection.js";
import {Timeline} from "../timeline.js";

const PARTS = {wake_charge: "Charge per wake", startup: "Start-up"};

/** Start-up is a charge, and the parts of a routine are levels, whichever of them the verdict is on. */
function unitOf(key, found, unit) {
  const [level, charge] = "AC".includes(unit) ? ["A", "C"] : ["W", "J"];
  if (key === "startup") return charge;
  return found.parts.sleep_floor || found.parts.level ? level : unit;
}

function picker(side, runs, sessions, choose) {
  const known = sessions.map(row => [row.session, `${sessionLabel(row)} · ${dateTime(row.started_at)}`]);
  const current = runs.join(" "),
    isKnown = known.some(([id]) => id === current);
  const own = [current, runs.length > 1 ? `${runs.length} runs` : current || "Choose a session"];
  return h(
    "label.row",
    side,
    h(
      "select",
      {onchange: event => choose(event.target.value)},
      [...(isKnown ? [] : [own]), ...known].map(([value, label]) =>
        h("option", {value, selected: value === current}, label),
      ),
    ),
  );
}

/** The change's interval, from its percentages. */
const interval = part => part.interval_percent?.map(bound => (bound / 100) * part.baseline);

function partsTable(found, judgedUnit) {
  const parts = [
    ["Total", found, judgedUnit],
    ...Object.entries(found.parts).map(([key, part]) => [
      PARTS[key] ?? words(key),
      part,
      unitOf(key, found, judgedUnit),
    ]),
  ].filter(([, part]) => part.baseline || part.candidate);
  // Only figures in one unit can share the bars' scale.
  const drawn = parts.filter(([, , unit]) => unit === judgedUnit);
  const ends = drawn.flatMap(([, part]) => [0, part.change, ...(interval(part) ?? [])]);
  const [low, high] = [Math.min(...ends), Math.max(...ends)],
    at = value => percentOf((value - low) / (high - low || 1));
  return table(
    ["Part", ">Before", ">After", ">Change", "95% interval", "", "Verdict"],
    parts.map(([name, part, unit]) => {
      const [from, to] = interval(part) ?? [part.change, part.change];
      const places = {"--zero": at(0), "--from": at(from), "--to": at(to), "--at": at(part.change)};
      return [
        part === found ? h("b", name) : name,
        si(part.baseline, unit),
        si(part.candidate, unit),
        signed(part.change, unit),
        unit === judgedUnit && h(`span.interval.${part.verdict}`, {style: places}, h("b"), h("i")),
        interval(part) && h("span.faint", `${signed(from, unit)} to ${signed(to, unit)}`),
        badge(part.verdict, part.verdict),
      ];
    }),
  );
}

function verdict(found) {
  const unit = found.basis.at(-1).toUpperCase(),
    days = found.battery;
  const bounds = found.interval_percent?.map(bound => percent(bound / 100, "+")).join(" to ");
  return [
    h(
      `section.panel.verdict.${found.verdict}`,
      h(
        "dl.readouts",
        h(".readout", h("dt", "Verdict"), h("dd.word", words(found.verdict))),
        readout("Before", si(found.baseline, unit, 4), words(found.basis.slice(0, -2))),
        readout("After", si(found.candidate, unit, 4)),
        found.change_percent != null && readout("Change", percent(found.change_percent / 100, "+"), bounds),
        days &&
          readout(
            days.cell,
            `${[days.baseline_days, days.candidate_days].map(n => Number(n.toPrecision(2))).join("→")} days`,
          ),
      ),
      h("p", found.summary),
    ),
    warnings(found.warnings),
    panel("The draw that each part accounts for", partsTable(found, unit)),
  ];
}

async function sideBySide(element, sides, railName, query, signal) {
  const sessions = await Promise.all(
    Object.values(sides).map(runs => get(["sessions", runs.at(-1)], {}, signal)),
  );
  const channels = sessions
    .map((session, n) => ({
      session,
      rail: session.rails.find(({name}) => name === railName) ?? session.rails[0],
      tone: traceTone(n),
      title: `${["Before", "After"][n]}: ${session.label}`,
    }))
    .filter(({rail}) => rail);
  if (!channels.length) return;
  for (const channel of channels)
    channel.title += channel.session.rails.length > 1 ? `, ${channel.rail.name}` : "";
  const onchange = whenStill(() => {
    remember("compare", {...sides, ...timeline.query});
    selection.update();
  }, signal);
  const timeline = new Timeline(channels, {query, height: 270, sameScale: true, onchange, signal});
  const selection = selectionPanel(timeline, signal);
  fill(element, timeline.element, selection.element);
  await timeline.refresh();
}

export default async function comparePage(root, {query, signal}) {
  const {sessions} = await get("sessions", {limit: 200}, signal);
  const sides = {baseline: query.getAll("baseline"), candidate: query.getAll("candidate")};
  const ids = sessions.map(row => row.session);
  if (!sides.candidate.length) sides.candidate = ids.slice(0, 1);
  if (!sides.baseline.length) sides.baseline = ids.slice(ids.indexOf(sides.candidate[0]) + 1).slice(0, 1);
  const go = change => (location.hash = link("compare", {...sides, ...change}));
  const result = h(".stack", loading("Comparing…")),
    traces = h(".stack");
  const top = h(
    ".row.title",
    h("h1.grow", "Compare"),
    ids.length > 1 && [
      picker("Before", sides.baseline, sessions, baseline => go({baseline})),
      button("⇄", () => go({baseline: sides.candidate, candidate: sides.baseline}), {
        "aria-label": "Swap the sides",
      }),
      picker("After", sides.candidate, sessions, candidate => go({candidate})),
    ],
  );
  if (!sides.baseline.length) {
    const advice =
      ids.length > 1
        ? "Choose the one from before the change."
        : "Record or import one before a change, and one after.";
    return fill(root, top, empty("A comparison needs two sessions", advice));
  }
  fill(root, top, result, traces);
  remember("compare", {...Object.fromEntries(query), ...sides});
  let found;
  try {
    found = await get("compare", sides, signal);
  } catch (error) {
    return fill(result, problem(error));
  }
  fill(result, verdict(found));
  await sideBySide(traces, sides, found.rail, query, signal);
}
