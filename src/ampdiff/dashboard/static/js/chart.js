// A small chart of a few hundred points, in SVG, drawn again to fit its width.

import {fill, h} from "./dom.js";
import {tickLabel} from "./format.js";
import {logTicks, roundTicks} from "./ticks.js";

const MARGIN = {left: 66, right: 30, top: 22, bottom: 26};
/** The room that one label needs along each axis, in pixels. */
const TICK_ROOM = {x: 90, y: 30};

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

function scale([from, to], [start, end], warp = value => value) {
  return value => start + ((warp(value) - warp(from)) / (warp(to) - warp(from))) * (end - start);
}

function axes({x, y, box}, across, levels, unit) {
  const levelTicks = levels.map(level => [
    svg("line", {class: "grid", x1: box.left, x2: box.right, y1: y(level), y2: y(level)}),
    svg("text", {x: box.left - 6, y: y(level) + 4, "text-anchor": "end"}, tickLabel(level, unit)),
  ]);
  const ticks = across((box.right - box.left) / TICK_ROOM.x).map(([value, label]) =>
    svg("text", {x: x(value), y: box.bottom + 17, "text-anchor": "middle"}, label),
  );
  return [levelTicks, ticks];
}

/**
 * `span` and `levels` are the two ranges. `ticks(count)` gives about that many [value, label] pairs along the span.
 * `draw({x, y, box})` gives the shapes.
 */
export function chart({name, height = 240, span, levels, log = false, unit, ticks, draw}) {
  const element = h(".chart", {role: "group", "aria-label": name, style: {height: `${height}px`}});
  const redraw = () => {
    const width = element.clientWidth;
    if (!width) return;
    const box = {
      left: MARGIN.left,
      right: width - MARGIN.right,
      top: MARGIN.top,
      bottom: height - MARGIN.bottom,
    };
    const x = scale(span, [box.left, box.right]);
    const y = scale(levels, [box.bottom, box.top], log ? Math.log : undefined);
    const pen = {box, x, y};
    const marked = log ? logTicks(...levels) : roundTicks(levels, (box.bottom - box.top) / TICK_ROOM.y);
    fill(element, svg("svg", {width, height}, axes(pen, ticks, marked, unit), draw(pen)));
  };
  new ResizeObserver(redraw).observe(element);
  return element;
}
