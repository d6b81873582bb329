// One session: its trace at any zoom, and what the analysis says of it.

import {get, link, pause, remember} from "../api.js";
import {
  badge,
  bar,
  button,
  empty,
  fill,
  fillIfChanged,
  h,
  loading,
  panel,
  problem,
  readout,
  switcher,
  table,
  warnings,
} from "../dom.js";
import {NAMES, clock, dateTime, duration, elapsed, energy, percent, si, words} from "../format.js";
import {shortHash, stateBadge, traceTone} from "../labels.js";
import {selectionPanel, whenStill} from "../selection.js";
import {Timeline} from "../timeline.js";

const MOST_RAILS = 6,
  MOST_EVENTS = 200;
const FINDINGS = {
  began: "A wake began",
  stopped: "A wake stopped",
  missed: "Missed wake",
  stuck: "Stuck awake",
  unusual: "Unusual wake",
};

function heading(session) {
  const {commit, dirty, mode} = session.provenance;
  const facts = [
    session.time_zero != null && dateTime(session.time_zero),
    duration(session.duration_s),
    commit && `commit ${shortHash(commit)}${dirty ? " with changes" : ""}`,
    mode && `mode ${mode}`,
  ];
  return [
    h("h1", session.label),
    stateBadge(session.state),
    h("span.faint.grow", facts.filter(Boolean).join(" · ")),
    h("a.button", {href: link("compare", {candidate: session.session})}, "Compare…"),
  ];
}

function headline(session, analysis, battery) {
  const [unit, key] =
    analysis.current_a && !("long_run_power_w" in analysis) ? ["A", "current_a"] : ["W", "power_w"];
  const longRun = analysis[`long_run_${key}`],
    sleep = analysis[`sleep_${key}`],
    peak = analysis[key]?.max;
  const assumed =
    session.rails.some(rail => rail.voltage_assumed && rail.quantity === "current_a") && "voltage assumed";
  return [
    readout("Mean", si(analysis[key]?.mean, unit, 4)),
    longRun != null && readout("Long-run average", si(longRun, unit, 4)),
    sleep != null && readout("Sleep floor", si(sleep, unit)),
    peak != null && readout("Peak", si(peak, unit)),
    analysis.charge_c != null && readout("Charge", si(analysis.charge_c, "C")),
    analysis.energy_j != null && readout("Energy", energy(analysis.energy_j), assumed),
    battery?.life_days &&
      readout(
        battery.battery,
        battery.range_days.map(days => Number(days.toPrecision(2))).join("–") + " days",
      ),
  ];
}

const shareCell = (share, note) => h("span.share", bar(share), percent(share), note && h("span.faint", note));

function activitiesTable({activities, startup}) {
  const rows = activities.map(each => [
    shareCell(each.share),
    each.count.toLocaleString("en"),
    duration(each.period_s),
    duration(each.duration_s),
    each.charge_c == null ? energy(each.energy_j) : si(each.charge_c, "C"),
    each.peak_a == null ? si(each.peak_w, "W") : si(each.peak_a, "A"),
  ]);
  const rest = Math.max(1 - activities.reduce((sum, {share}) => sum + share, 0), 0);
  rows.push([shareCell(rest, startup ? "floor and start-up" : "floor"), "", "", "", "", ""]);
  return table(["Share", ">Count", ">Every", ">Lasts", ">Each takes", ">Peak"], rows);
}

function explanation(analysis, battery) {
  return [
    analysis.activities?.length > 0 && [activitiesTable(analysis), h("h2", "In words")],
    h("p.said", analysis.summary),
    battery?.summary && h("p.said", battery.summary),
    warnings(battery?.warnings?.filter(text => !analysis.warnings.includes(text))),
  ];
}

/** Findings, gaps, markers and log lines in view. Each is a way to its place. */
function events(timeline, session, digest) {
  const [from, to] = timeline.span,
    step = Math.min((to - from) / 1000, 1),
    found = new Map();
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
    .map(({kind, time_s, meter}) => ({
      kind: "finding",
      time_s,
      label: (FINDINGS[kind] ?? words(kind)) + (meter ? ` on ${meter}` : ""),
    }));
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
    table([">Time", session.time_zero == null ? "" : "Clock", "Kind", "What"], rows),
    all.length > rows.length && h("p.faint", "Zoom in to see the rest."),
  ];
}

function railPicker(session, shown) {
  const choose = event =>
    (location.hash = link(["sessions", session.session], {rail: event.target.value || null}));
  return h(
    "select",
    {"aria-label": "Rail", onchange: choose},
    h("option", {value: ""}, `First ${MOST_RAILS} of ${session.rails.length} rails`),
    session.rails.map(({name}) => h("option", {selected: name === shown}, name)),
  );
}

async function keepAnalysed(path, hasBattery, show, signal) {
  for (;;) {
    const analysis = await get([...path, "analysis"], {}, signal);
    show(analysis);
    if (!analysis.pending) {
      if (!hasBattery) return;
      const battery = await get([...path, "battery"], {}, signal).catch(error => ({summary: error.message}));
      return show(analysis, battery);
    }
    await pause(1000, signal);
  }
}

export default async function sessionPage(root, {id, query, signal}) {
  let session = await get(["sessions", id], {}, signal);
  const path = ["sessions", session.session],
    top = h(".row.title", heading(session));
  document.title = `${session.label} · ampdiff`;
  while (session.state === "recording" && !session.duration_s) {
    await pause(500, signal);
    session = await get(path, {}, signal);
  }
  if (!session.rails.length)
    return fill(root, top, empty("This session has no samples", "Its recorder never began."));

  const rail = session.rails.find(({name}) => name === query.get("rail"));
  const channels = (rail ? [rail] : session.rails.slice(0, MOST_RAILS)).map((each, n) => ({
    session,
    rail: each,
    title: each.name,
    tone: traceTone(n),
  }));
  const figures = h("dl.readouts"),
    cautions = h(".stack"),
    said = h(".stack", loading("Analysing…")),
    listed = h(".events");
  let digest = [];
  const onchange = whenStill(() => {
    remember(path, {rail: rail?.name, ...timeline.query});
    const facts = timeline.channels.map(({trace}) => [trace?.gaps, trace?.markers]);
    fillIfChanged(listed, [facts, digest, digest.length && timeline.span], () =>
      events(timeline, session, digest),
    );
    selection.update();
  }, signal);
  const timeline = new Timeline(channels, {query, height: channels.length > 1 ? 210 : 330, onchange, signal});
  const selection = selectionPanel(timeline, signal);
  const quantities = Object.entries(NAMES).filter(([key]) =>
    channels.some(each => each.rail.quantities.includes(key)),
  );
  timeline.tools.append(
    ...[
      quantities.length > 1 &&
        switcher("Quantity", quantities, channels[0].rail.quantity, key => timeline.showQuantity(key)),
      session.time_zero != null &&
        switcher(
          "Time axis",
          [
            [false, "Elapsed"],
            [true, "Clock"],
          ],
          false,
          on => timeline.showWallClock(on),
        ),
      session.rails.length > MOST_RAILS && railPicker(session, rail?.name),
    ].filter(Boolean),
  );
  fill(
    root,
    top,
    figures,
    cautions,
    timeline.element,
    selection.element,
    h(".pair", panel("Where the charge goes", said), panel("Events in view", listed)),
  );
  await timeline.refresh();

  const analyse = () =>
    keepAnalysed(
      path,
      session.has_battery,
      (analysis, battery) => {
        fill(figures, headline(session, analysis, battery));
        fill(cautions, warnings(analysis.warnings));
        fill(said, explanation(analysis, battery));
        digest = analysis.digest ?? [];
        onchange();
      },
      signal,
    ).catch(error => fill(said, problem(error)));
  let analysed = session.duration_s;
  analyse();
  while (session.state === "recording") {
    await pause(1000, signal);
    session = await get(path, {}, signal);
    fillIfChanged(top, [session.state, duration(session.duration_s)], () => heading(session));
    await timeline.grow(session);
    // Analysis takes longer as a session grows, so it is repeated less and less often.
    if (session.state !== "recording" || session.duration_s > 1.1 * analysed + 3) {
      analysed = session.duration_s;
      analyse();
    }
  }
}
