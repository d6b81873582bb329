// One session: its trace at any zoom, and what the analysis says of it.

import {get, link, pause, remember} from "../api.js";
import {
  badge,
  batteryReadout,
  button,
  checklist,
  empty,
  fill,
  fillIfChanged,
  h,
  loading,
  panel,
  problem,
  readout,
  shareCell,
  switcher,
  table,
  warnings,
} from "../dom.js";
import {showEpisodes} from "../episodes.js";
import {NAMES, clock, cost, dateTime, duration, either, elapsed, energy, si, zone} from "../format.js";
import {deleteSessions, renameSession} from "../housekeeping.js";
import {commitOf, stateBadge, traceTone} from "../labels.js";
import {selectionPanel, whenStill} from "../selection.js";
import {StagesPanel} from "../stages.js";
import {Timeline} from "../timeline.js";

/** Shown unless others are chosen. Each is fetched again at every zoom. */
const FIRST_RAILS = 6;
const MOST_EVENTS = 200;

function heading(session, reload) {
  const {commit, mode} = session.provenance;
  const facts = [
    session.time_zero != null && dateTime(session.time_zero),
    duration(session.duration_s),
    commit && `commit ${commitOf(session.provenance)}`,
    mode && `mode ${mode}`,
  ];
  return [
    h("h1", session.label),
    stateBadge(session.state),
    h("span.faint.grow", facts.filter(Boolean).join(" · ")),
    h("a.button", {href: link("compare", {candidate: session.session})}, "Compare…"),
    session.is_stored && [
      button("Rename…", () => renameSession(session, reload)),
      button("Delete…", () => deleteSessions([session], () => (location.hash = link("sessions")))),
    ],
  ];
}

function headline(session, analysis, battery) {
  const [unit, key] =
    analysis.current_a && !("long_run_power_w" in analysis) ? ["A", "current_a"] : ["W", "power_w"];
  const sleep = analysis[`sleep_${key}`];
  const peak = analysis[key]?.max;
  const assumed =
    session.rails.some(rail => rail.voltage_assumed && rail.quantity === "current_a") && "voltage assumed";
  return [
    readout("Mean", si(analysis[key]?.mean, unit, 4)),
    analysis.page?.long_run && readout("Long-run average", analysis.page.long_run, analysis.page.margin),
    sleep != null && readout("Sleep floor", si(sleep, unit)),
    peak != null && readout("Peak", si(peak, unit)),
    analysis.charge_c != null && readout("Charge", si(analysis.charge_c, "C")),
    analysis.energy_j != null && readout("Energy", energy(analysis.energy_j), assumed),
    battery?.page && batteryReadout(battery.page),
  ];
}

function activitiesTable(analysis, inspect) {
  const {activities, episodes, startup, page} = analysis;
  const hasKinds = episodes.some(({role}) => role === "other");
  const rows = activities.map(each => [
    [
      button(each.id, () => inspect(each.id), {title: "Show its stages"}),
      hasKinds && h("span.faint", ` in ${each.episode}`),
      each.meter && h("span.faint", ` on ${each.meter}`),
    ],
    shareCell(each.share),
    each.count.toLocaleString("en"),
    duration(each.period_s),
    duration(each.duration_s),
    cost(each),
    either(each, "peak_a", "peak_w"),
  ]);
  const shareRow = (name, share) => [h("span.faint.wrapping", name), shareCell(share), "", "", "", "", ""];
  const taken = activities.reduce((sum, {share}) => sum + share, page.startup_share);
  if (startup) rows.unshift(shareRow("Start-up", page.startup_share));
  rows.push(shareRow(hasKinds ? "Every episode's floor" : "Floor", Math.max(1 - taken, 0)));
  return table(["Activity", "Share", ">Count", ">Every", ">Lasts", ">Each takes", ">Peak"], rows);
}

function explanation(analysis, battery, inspect) {
  return [
    analysis.activities?.length > 0 && [activitiesTable(analysis, inspect), h("h2", "In words")],
    h("p.said", analysis.summary),
    battery?.summary && h("p.said", battery.summary),
    warnings(battery?.warnings?.filter(text => !analysis.warnings.includes(text))),
  ];
}

/** Findings, gaps, markers and log lines in view. Each is a way to its place. */
function events(timeline, session, digest) {
  const [from, to] = timeline.span;
  const step = Math.min((to - from) / 1000, 1);
  const found = new Map();
  for (const {trace, title} of timeline.channels.filter(channel => channel.trace)) {
    const where = timeline.channels.length > 1 ? ` on ${title}` : "";
    const gaps = trace.gaps.map(gap => ({
      ...gap,
      time_s: gap.start_s,
      kind: "gap",
      label: `${duration(gap.end_s - gap.start_s)}${where}: ${gap.reason}`,
    }));
    for (const event of [...gaps, ...trace.markers])
      found.set(`${event.time_s.toFixed(2)} ${event.label}`, event);
  }
  const findings = digest
    .filter(({kind, time_s}) => kind !== "gap" && from <= time_s && time_s <= to)
    .map(({time_s, meter, text}) => ({kind: "finding", time_s, label: meter ? `${meter}: ${text}` : text}));
  const all = [...findings, ...found.values()].sort((a, b) => (a.kind === "log") - (b.kind === "log"));
  const rows = all
    .slice(0, MOST_EVENTS)
    .sort((a, b) => a.time_s - b.time_s)
    .map(({time_s, end_s, kind, label, count}) => {
      const margin = end_s > time_s ? (end_s - time_s) / 2 : (to - from) / 20;
      return [
        button(elapsed(time_s, step, to), () => timeline.zoom(time_s - margin, (end_s ?? time_s) + margin), {
          class: "link",
        }),
        session.time_zero == null
          ? ""
          : h("span.faint", (session.duration_s > 86400 ? dateTime : clock)(session.time_zero + time_s)),
        badge(kind === "user" ? "marker" : kind, {gap: "bad", finding: "warn"}[kind]),
        h("span.label", label, count > 1 && h("span.faint", ` and ${count - 1} more`)),
      ];
    });
  if (!rows.length) return h("p.faint", "No finding, gap, marker or log line is in view.");
  return [
    table(
      [">Time", session.time_zero == null ? "" : `Clock, ${zone(session.time_zero)}`, "Kind", "What"],
      rows,
    ),
    all.length > rows.length && h("p.faint", "Zoom in to see the rest."),
  ];
}

function railPicker(session, shown, timeline) {
  const choose = rail => (location.hash = link(["sessions", session.session], {rail, ...timeline.query}));
  const choices = session.rails.map(({name, description}) => [
    name,
    [name, " ", h("span.faint", description)],
  ]);
  const names = shown.map(({name}) => name);
  return checklist("Rails", `${names.length} of ${choices.length}`, choices, names, choose);
}

function viewTools(session, rails, timeline) {
  const quantities = Object.entries(NAMES).filter(([key]) =>
    rails.some(rail => rail.quantities.includes(key)),
  );
  const quantity = timeline.quantity ?? rails[0].quantity;
  const times = [
    [false, "Elapsed"],
    [true, `Clock, ${zone(session.time_zero)}`],
  ];
  const tools = [
    quantities.length > 1 && switcher("Quantity", quantities, quantity, key => timeline.showQuantity(key)),
    session.time_zero != null &&
      switcher("Time axis", times, timeline.wallClock, on => timeline.showWallClock(on)),
    session.rails.length > 1 && railPicker(session, rails, timeline),
  ];
  return tools.filter(Boolean);
}

/** The battery feeds all the rails, so it is left out of an analysis of one `meter`. */
async function keepAnalysed(path, meter, hasBattery, show, signal) {
  for (;;) {
    const analysis = await get([...path, "analysis"], {meter}, signal);
    show(analysis);
    if (!analysis.pending) {
      if (!hasBattery || meter) return;
      const battery = await get([...path, "battery"], {}, signal).catch(error => ({summary: error.message}));
      return show(analysis, battery);
    }
    await pause(1000, signal);
  }
}

export default async function sessionPage(root, {id, query, signal, reload}) {
  let session = await get(["sessions", id], {}, signal);
  const path = ["sessions", session.session];
  const top = h(".row.title", heading(session, reload));
  document.title = `${session.label} · ampdiff`;
  while (session.state === "recording" && !session.duration_s) {
    await pause(500, signal);
    session = await get(path, {}, signal);
  }
  if (!session.rails.length)
    return fill(root, top, empty("This session has no samples", "Its recorder never began."));

  const chosen = session.rails.filter(({name}) => query.getAll("rail").includes(name));
  const rails = chosen.length ? chosen : session.rails.slice(0, FIRST_RAILS);
  const hasSeveral = session.rails.length > 1;
  const meter = hasSeveral && rails.length === 1 ? rails[0].name : null;
  // Each rail numbers its own activities. Beside the table of all rails, those ids would name other wakes.
  const hidesIds = hasSeveral && !meter;
  const channels = rails.map((rail, n) => ({session, rail, title: rail.name, tone: traceTone(n), hidesIds}));
  const figures = h("dl.readouts");
  const cautions = h(".stack");
  const said = h(".stack", loading("Analysing…"));
  const listed = h(".events");
  const episodes = h("section.panel", {hidden: true});
  let digest = [];
  const onchange = whenStill(() => {
    remember(path, {rail: chosen.map(({name}) => name), ...timeline.query, ...stages.query});
    const facts = timeline.channels.map(({trace}) => [trace?.gaps, trace?.markers]);
    fillIfChanged(listed, [facts, digest, digest.length && timeline.span], () =>
      events(timeline, session, digest),
    );
    selection.update();
  }, signal);
  const onactivity = (activity, rail) => stages.open(activity, hasSeveral ? rail : null);
  const height = channels.length > 1 ? 210 : 330;
  const timeline = new Timeline(channels, {query, height, onchange, onactivity, signal});
  const selection = selectionPanel(timeline, signal);
  const stages = new StagesPanel(path, timeline, hidesIds, onchange, signal);
  timeline.tools.append(...viewTools(session, rails, timeline));
  fill(
    root,
    top,
    hasSeveral &&
      h("p.faint", meter ? `The figures are those of ${meter}.` : "The figures are those of all rails."),
    figures,
    cautions,
    timeline.element,
    stages.element,
    selection.element,
    h(".pair", panel("Where the charge goes", said), h(".stack", episodes, panel("Events in view", listed))),
  );
  stages.show({activity: query.get("activity"), meter: query.get("meter"), at: query.get("at")});
  await timeline.refresh();

  function showAnalysis(analysis, battery) {
    const inspect = activity => stages.open(activity, meter);
    fill(figures, headline(session, analysis, battery));
    fill(cautions, warnings(analysis.warnings));
    fill(said, explanation(analysis, battery, inspect));
    showEpisodes(episodes, analysis.episodes, timeline);
    digest = (analysis.digest ?? []).map((finding, n) => ({...finding, text: analysis.page.findings[n]}));
    onchange();
  }

  const analyse = () =>
    keepAnalysed(path, meter, session.has_battery, showAnalysis, signal).catch(error =>
      fill(said, problem(error)),
    );
  let analysed = session.duration_s;
  analyse();
  while (session.state === "recording") {
    await pause(1000, signal);
    session = await get(path, {}, signal);
    fillIfChanged(top, [session.state, duration(session.duration_s)], () => heading(session, reload));
    await timeline.grow(session);
    // Analysis takes longer as a session grows, so it is repeated less and less often.
    if (session.state !== "recording" || session.duration_s > 1.1 * analysed + 3) {
      analysed = session.duration_s;
      analyse();
    }
  }
}
