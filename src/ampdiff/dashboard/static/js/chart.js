// A small chart of a few hundred points, in SVG, drawn again to fit its width.

import {fill, h} from "./dom.js";
import {tickLabel} from "./format.js";

const MARGIN = {left: 66, right: 30, top: 22, bottom: 26};
/** The room that one label needs along each axis, in pixels. */
const TICK_ROOM = {x: 90, y: 40};

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

/** About `count` round values between the two. */
export function roundTicks([from, to], count) {
  const rough = (to - from) / Math.max(count, 1);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map(factor => factor * decade).find(size => size >= rough);
  const first = Math.ceil(from / step);
  return Array.from({length: Math.floor(to / step) - first + 1}, (_, n) => (first + n) * step);
}

const scale = (range, pixels) => value =>
  pixels[0] + ((value - range[0]) / (range[1] - range[0])) * (pixels[1] - pixels[0]);

function axes({x, y, box}, across, levels, unit) {
  const levelTicks = roundTicks(levels, (box.bottom - box.top) / TICK_ROOM.y).map(level => [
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
export function chart({name, height = 240, span, levels, unit, ticks, draw}) {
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
    const pen = {box, x: scale(span, [box.left, box.right]), y: scale(levels, [box.bottom, box.top])};
    fill(element, svg("svg", {width, height}, axes(pen, ticks, levels, unit), draw(pen)));
  };
  new ResizeObserver(redraw).observe(element);
  return element;
}
