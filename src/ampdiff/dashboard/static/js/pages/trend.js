// Runs in order, with the bench's usual band and the lasting steps, for one mode or set-up at a time.

import {get, link} from "../api.js";
import {checklist, empty, fill, h, loading, panel, problem, warnings} from "../dom.js";
import {counted} from "../format.js";
import {listSessions, seriesPicker, sessionChoice} from "../labels.js";
import {trendChart} from "../trend-chart.js";

/** As many as a trend takes. */
const MOST_RUNS = 2000;
/** A step is shown by up to this many runs on each side of it. */
const RUNS_BESIDE_STEP = 10;
const FIGURES = {
  mean_current_a: "Mean current of the routine, in the long run",
  mean_power_w: "Mean power of the routine, in the long run",
  sleep_current_a: "Sleep floor",
  sleep_power_w: "Sleep floor",
  startup_charge_c: "Start-up charge",
  startup_energy_j: "Start-up energy",
};
const KEY = "Band: where a run passes. Cross: the run failed, on any figure. Ring: cannot tell. Dashed line: a lasting step.";

/** `steps` has each one's `place` among `runs`. A side stops at the next step, and leaves out odd and unfit runs. */
function stepLink(step, n, steps, runs) {
  const ids = (from, to) =>
    runs
      .slice(from, to)
      .filter(run => !run.odd && (run.mean_current_a ?? run.mean_power_w) != null)
      .map(({session}) => session);
  const baseline = ids(steps[n - 1]?.place ?? 0, step.place).slice(-RUNS_BESIDE_STEP);
  const candidate = ids(step.place, steps[n + 1]?.place).slice(0, RUNS_BESIDE_STEP);
  return h(
    "li",
    step.sentence,
    " ",
    h("a", {href: link("compare", {baseline, candidate, step: 1})}, "Compare the runs beside it"),
  );
}

function seriesView(answer, series) {
  const runs = answer.runs.filter(({session}) => series.sessions.includes(session));
  const steps = series.steps.map(step => ({...step, place: runs.indexOf(answer.runs[step.index])}));
  const figures = Object.entries(FIGURES).filter(([key]) => runs.some(run => run[key] != null));
  const stepLinks = steps.map((step, n) => stepLink(step, n, steps, runs));
  return [
    h("section.panel.stack", h("p", h("b", series.headline)), steps.length > 0 && h("ul.steps", stepLinks)),
    warnings(series.warnings),
    figures.map(([key, name]) => panel(name, trendChart(name, key, runs, steps))),
    h("p.faint", `${KEY} Click a run to see its session.`),
    series.remarks.length > 0 && panel("In words", h("p.outcome", series.remarks.join("\n"))),
  ];
}

/** Listing every session takes a while, so the trend does not wait for it. */
async function runPicker(chosen, signal) {
  const {sessions} = await listSessions(MOST_RUNS, signal);
  const summary = chosen.length ? counted(chosen.length, "session") : "those that were checked";
  const choose = ticked => (location.hash = link("trend", {session: ticked.toReversed()}));
  return sessions.length ? checklist("Runs", summary, sessions.map(sessionChoice), chosen, choose) : "";
}

function noTrend(error) {
  if (error.code !== "no_samples") return problem(error);
  return empty(
    "No run to judge yet",
    h("code", "ampdiff check"),
    " adds one. Sessions can be chosen here too.",
  );
}

export default async function trendPage(root, {query, signal}) {
  const chosen = query.getAll("session");
  const title = h("h1.grow", "Trend");
  const top = h(
    ".row.title",
    title,
    chosen.length > 0 && h("a", {href: link("trend")}, "Show the checked runs"),
  );
  const body = h(".stack", loading("Judging the runs… Each is analysed once, so the first time is slow."));
  fill(root, top, body);
  const picker = runPicker(chosen, signal).then(element => top.append(element));
  try {
    const answer = await get("trend", {sessions: chosen}, signal);
    const {series} = answer.page;
    const shown = series.find(({name}) => name === query.get("series")) ?? series[0];
    title.after(
      seriesPicker(series, shown, name => (location.hash = link("trend", {session: chosen, series: name}))),
    );
    fill(body, seriesView(answer, shown));
  } catch (error) {
    fill(body, noTrend(error));
  }
  await picker;
}
