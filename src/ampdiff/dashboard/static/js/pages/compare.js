// Two sessions side by side, under the verdict, its parts, and the wakes that both have.

import {get, link, remember} from "../api.js";
import {button, checklist, empty, fill, h, loading, problem, select} from "../dom.js";
import {counted} from "../format.js";
import {listSessions, sessionChoice, sessionFacts, sessionLabel, traceTone} from "../labels.js";
import {selectionPanel, whenStill} from "../selection.js";
import {Timeline} from "../timeline.js";
import {verdict} from "../verdict.js";

const PAGE = 200;
const SIDES = {baseline: "Before", candidate: "After"};
/** Where a link comes from a verdict that rests on more runs than these, by its mark in the query. */
const CAUTIONS = {
  usual:
    "That run was judged by the bench's usual band, which the Trend page shows. Here it is compared directly" +
    " with the latest usual runs, so the figures and the verdict may differ.",
  step:
    "That step was found in the whole series of runs. Here only those beside it are compared, so the size may" +
    " differ, and a small step may be inconclusive.",
};

/** A link may name a run as a command would. Of the sessions with one name, that means the newest. */
function rowOf(run, sessions) {
  return sessions.find(row => row.session === run) ?? sessions.find(row => row.name === run);
}

function picker(name, runs, sessions, choose) {
  const listed = sessions.map(sessionChoice);
  const unlisted = runs.filter(run => !rowOf(run, sessions)).map(run => [run, run]);
  const ids = runs.map(run => rowOf(run, sessions)?.session ?? run);
  const row = rowOf(runs[0], sessions);
  const one = row ? `${sessionLabel(row)} · ${sessionFacts(row)}` : (runs[0] ?? "choose runs");
  const summary = runs.length > 1 ? counted(runs.length, "run") : one;
  // The list has the newest first, and a side ends with its newest run.
  return checklist(name, summary, [...listed, ...unlisted], ids, ticked => choose(ticked.toReversed()));
}

function railPicker(sessions, meter, choose) {
  const [before, after] = sessions.map(({rails}) => rails.map(({name}) => name));
  const shared = before.filter(name => after.includes(name));
  if (shared.length < 2) return null;
  const choices = [["", "All rails together"], ...shared.map(name => [name, name])];
  return select(
    {"aria-label": "Rail", onchange: event => choose(event.target.value || null)},
    choices,
    meter,
  );
}

function channelOf(session, n, [side, runs], railName) {
  const rail = session.rails.find(({name}) => name === railName) ?? session.rails[0];
  const title = [
    `${SIDES[side]}: ${session.label}`,
    session.rails.length > 1 && rail.name,
    runs.length > 1 && `the last of ${runs.length} runs`,
  ];
  return {session, rail, tone: traceTone(n), title: title.filter(Boolean).join(", ")};
}

async function sideBySide(element, channels, asked, query, signal) {
  const onchange = whenStill(() => {
    remember("compare", {...asked, usual: query.get("usual"), step: query.get("step"), ...timeline.query});
    selection.update();
  }, signal);
  const timeline = new Timeline(channels, {query, height: 270, sameScale: true, onchange, signal});
  const selection = selectionPanel(timeline, signal);
  fill(element, timeline.element, selection.element);
  await timeline.refresh();
}

/** With no side named, the newest session is set against the one before it in its mode. */
function chosenSides(query, sessions) {
  const sides = {baseline: query.getAll("baseline"), candidate: query.getAll("candidate")};
  if (!sides.candidate.length) sides.candidate = sessions.slice(0, 1).map(row => row.session);
  const after = rowOf(sides.candidate[0], sessions);
  const older = sessions.slice(sessions.indexOf(after) + 1);
  const before = older.find(row => row.mode === after?.mode) ?? older[0];
  if (!sides.baseline.length && before) sides.baseline = [before.session];
  return sides;
}

export default async function comparePage(root, {query, signal}) {
  const limit = Number(query.get("limit")) || PAGE;
  const {sessions, total} = await listSessions(limit, signal);
  const sides = chosenSides(query, sessions);
  const asked = {...sides, meter: query.get("meter"), limit: query.get("limit")};
  const go = change => (location.hash = link("compare", {...asked, ...change}));
  const swap = () => go({baseline: sides.candidate, candidate: sides.baseline});
  const older = link("compare", {...asked, limit: limit + PAGE});
  const top = h(
    ".row.title",
    h("h1.grow", "Compare"),
    total > 1 && [
      picker("Before", sides.baseline, sessions, baseline => go({baseline, meter: null})),
      button("⇄", swap, {"aria-label": "Swap the sides"}),
      picker("After", sides.candidate, sessions, candidate => go({candidate, meter: null})),
    ],
    total > sessions.length && h("a", {href: older}, `List more of the ${total} sessions`),
  );
  if (!sides.baseline.length) {
    const advice =
      total > 1
        ? "Choose the one from before the change."
        : "Record or import one before a change, and one after.";
    return fill(root, top, empty("A comparison needs two sessions", advice));
  }
  const result = h(".stack", loading("Comparing…"));
  const traces = h(".stack");
  const caution = Object.entries(CAUTIONS).map(([mark, text]) => query.has(mark) && h(".notice", text));
  fill(root, top, caution, result, traces);
  remember("compare", {...Object.fromEntries(query), ...sides});
  try {
    const shown = await Promise.all(
      Object.values(sides).map(runs => get(["sessions", runs.at(-1)], {}, signal)),
    );
    top.append(railPicker(shown, asked.meter, meter => go({meter})) ?? "");
    const found = await get("compare", {...sides, meter: asked.meter}, signal);
    fill(result, verdict(found));
    const channels = Object.entries(sides).map((side, n) => channelOf(shown[n], n, side, found.rail));
    await sideBySide(traces, channels, asked, query, signal);
  } catch (error) {
    fill(result, problem(error));
  }
}
