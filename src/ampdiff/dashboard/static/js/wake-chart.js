// Wakes as stepped lines from a common start, with stages marked.

import {chart, svg} from "./chart.js";
import {tickLabel} from "./format.js";
import {roundTicks} from "./ticks.js";

/** Room above the highest level. */
const HEADROOM = 1.1;
/** A stage of a few samples in a long wake must still be seen. */
const NARROWEST_MARK = 3;
const LETTER_WIDTH = 7;

function line({x, y}, {edges, levels, tone}) {
  const steps = levels.map((level, n) => `V${y(level)}H${x(edges[n + 1])}`);
  return svg("path", {class: `line ${tone}`, d: `M${x(edges[0])},${y(0)}${steps.join("")}V${y(0)}`});
}

function mark({x, box}, {offset_s, duration_s, tone}) {
  const width = Math.max(x(offset_s + duration_s) - x(offset_s), NARROWEST_MARK);
  return svg("rect", {
    class: `mark ${tone}`,
    x: x(offset_s),
    width,
    y: box.top,
    height: box.bottom - box.top,
  });
}

/** Names the marks in the order given, leaving out one that would run into another. */
function names({x, box}, marks) {
  const taken = [];
  return marks.map(({offset_s, text, tone}) => {
    const width = text.length * LETTER_WIDTH;
    const left = Math.max(Math.min(x(offset_s), box.right - width), 0);
    if (taken.some(([from, to]) => left < to && from < left + width)) return null;
    taken.push([left, left + width]);
    return svg("text", {class: `name ${tone}`, x: left, y: box.top - 7}, text);
  });
}

/** `lines` holds {edges, levels, tone}, and `marks` holds {offset_s, duration_s, tone, text}. */
export function wakeChart(name, unit, lines, marks) {
  const span = [0, Math.max(...lines.map(({edges}) => edges.at(-1)))];
  const all = lines.flatMap(({levels}) => levels);
  return chart({
    name,
    unit,
    span,
    levels: [Math.min(...all, 0), Math.max(...all) * HEADROOM],
    ticks: count => roundTicks(span, count).map(time => [time, tickLabel(time, "s")]),
    draw: pen => [marks.map(each => mark(pen, each)), lines.map(each => line(pen, each)), names(pen, marks)],
  });
}
