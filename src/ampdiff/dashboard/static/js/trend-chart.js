// One figure of each run in a series, over the band within which that run passes.

import {link} from "./api.js";
import {chart, svg} from "./chart.js";
import {si} from "./format.js";
import {shortHash} from "./labels.js";

/** Levels that span this factor get a logarithmic axis, as in `ampdiff trend -o`. */
const LOG_SPAN = 4;
/** Room above and below the levels, as a share of their range. */
const PADDING = 0.08;
/** An axis spans at least this share of its level, or a change of 0.03% would fill it. */
const LEAST_SPAN = 0.1;
const MARK_RADIUS = 3.5;
/** A mark is easier to hit than it is to see. */
const TARGET_RADIUS = 8;
/** Fits the room of one tick. Runs that are named by their date keep it. */
const LONGEST_TICK = 11;

function levelRange(levels, log) {
  const low = Math.min(...levels);
  const high = Math.max(...levels);
  if (log) {
    const factor = (high / low) ** PADDING;
    return [low / factor, high * factor];
  }
  const lacking = Math.max((LEAST_SPAN * Math.abs(high) || 1) - (high - low), 0);
  const room = PADDING * (high - low) + lacking / 2;
  return [low - room, high + room];
}

function band({x, y}, {low, high}, place) {
  const left = x(place - 0.5);
  return svg("rect", {
    class: "band",
    x: left,
    width: x(place + 0.5) - left,
    y: y(high),
    height: y(low) - y(high),
  });
}

function stepLine({x, box}, {place, verdict}) {
  const at = x(place - 0.5);
  return svg("line", {class: `step ${verdict}`, x1: at, x2: at, y1: box.top, y2: box.bottom});
}

function mark({x, y}, {run, place, level}, unit) {
  const cx = x(place);
  const cy = y(level);
  const r = MARK_RADIUS;
  const cross = `M${cx - r},${cy - r}l${2 * r},${2 * r}m0,${-2 * r}l${-2 * r},${2 * r}`;
  const shape =
    run.passed === false
      ? svg("path", {class: "failed", d: cross})
      : svg("circle", {class: run.passed ? "passed" : "undecided", cx, cy, r});
  const outcome = {true: "passed", false: "failed", null: "cannot tell"}[run.passed];
  const facts = [run.name, shortHash(run.commit), si(level, unit), outcome, run.odd && "an odd run"];
  return svg(
    "a",
    {href: link(["sessions", run.session]), tabindex: -1},
    svg("title", {}, facts.filter(Boolean).join(" · ")),
    svg("circle", {class: "target", cx, cy, r: TARGET_RADIUS}),
    shape,
  );
}

/** Names of runs mostly differ at their ends, in a date or a number. */
const shortName = name => (name.length > LONGEST_TICK ? `…${name.slice(1 - LONGEST_TICK)}` : name);

function runTicks(runs, count) {
  const every = Math.ceil(runs.length / Math.max(count, 1));
  const ticks = runs.map((run, place) => [place, shortHash(run.commit) ?? shortName(run.name)]);
  return ticks.filter(([place]) => place % every === 0);
}

export function trendChart(name, key, runs, steps) {
  const unit = key.at(-1).toUpperCase();
  const points = runs.map((run, place) => ({run, place, level: run[key]})).filter(({level}) => level != null);
  const bands = runs.map(run => run.bands[key]);
  const levels = [
    ...points.map(({level}) => level),
    ...bands.flatMap(each => (each ? [each.low, each.high] : [])),
  ];
  const lowest = Math.min(...levels);
  const log = lowest > 0 && Math.max(...levels) > LOG_SPAN * lowest;
  const draw = pen => [
    bands.map((each, place) => each && band(pen, each, place)),
    steps.map(step => stepLine(pen, step)),
    svg("polyline", {
      class: "thread",
      points: points.map(({place, level}) => [pen.x(place), pen.y(level)]).join(" "),
    }),
    points.map(point => mark(pen, point, unit)),
  ];
  const span = [-0.5, runs.length - 0.5];
  const ticks = count => runTicks(runs, count);
  return chart({name, unit, span, levels: levelRange(levels, log), log, ticks, draw});
}
