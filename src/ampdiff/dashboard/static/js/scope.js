// One rail's trace: its envelope, with gaps, markers and activities drawn over it. It fetches nothing.

import uPlot from "../vendor/uplot/uPlot.esm.js";
import {colour, h} from "./dom.js";
import {percent, si, tickLabel} from "./format.js";
import {logTicks, multiples} from "./ticks.js";

const AXIS_WIDTH = 66;
const AXIS_HEIGHT = 26;
const RIGHT_MARGIN = 30;
const MARKER_ROW = 20;
const LANE_HEIGHT = 27;
const LETTER_WIDTH = 7;
const FONT = "11px ui-monospace, Menlo, Consolas, monospace";
const TIME_STEPS = [
  ...[1e-10, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1].flatMap(size => [
    size,
    2 * size,
    5 * size,
  ]),
  ...[10, 30, 60, 120, 300, 600, 1800],
  ...[1, 2, 3, 6, 12, 24, 48, 168, 720, 2160, 8760].map(hours => hours * 3600),
];
const stepped = uPlot.paths.stepped({align: 1});

export class Scope {
  /** `time` has `tick(seconds, step, end)` for the axis, `at(seconds, step)` for the cursor, and maybe `origin`. */
  constructor({tone, hidesIds, height, time, signal}) {
    Object.assign(this, {tone, hidesIds, height, time, frame: null, plot: null});
    this.element = h(".scope");
    this.cursor = h("span.cursor");
    const watcher = new ResizeObserver(() => this.plot?.setSize(this.#size()));
    watcher.observe(this.element);
    addEventListener("themechange", () => this.plot && this.#build(), {signal});
    signal.addEventListener("abort", () => {
      watcher.disconnect();
      this.plot?.destroy();
    });
  }

  /** How many bins are worth asking for. */
  get points() {
    return Math.min(Math.max(Math.round(this.element.clientWidth - AXIS_WIDTH), 100), 2000);
  }

  timeAt(clientX) {
    const {left, width} = this.plot.over.getBoundingClientRect();
    const [from, to] = this.frame.span;
    return from + ((clientX - left) / width) * (to - from);
  }

  /** `frame` is {trace, span, range, log}, and may have `windows` and `selection`. */
  show(frame) {
    const shape = ({log, trace}) => `${log} ${trace.lanes?.length}`;
    const reshaped = !this.frame || shape(frame) !== shape(this.frame);
    this.frame = frame;
    if (reshaped) return this.#build();
    this.plot.setData(this.#columns());
    // uPlot keeps an axis's labels while its range stays, though they may now be in another form or unit.
    this.plot.redraw(false, true);
  }

  /** The activity whose lane is at this height on the screen, if any. */
  activityAt(clientY) {
    const below = clientY - this.plot.over.getBoundingClientRect().bottom - AXIS_HEIGHT;
    return this.frame.trace.lanes?.[Math.floor(below / LANE_HEIGHT)]?.activity;
  }

  #columns() {
    const {trace, log, range} = this.frame;
    // uPlot draws a step up to the next value only, so the last one before a gap is repeated at its end.
    const column = (values, atEnd) =>
      values.flatMap((value, n) => (trace.mean[n] === null ? atEnd(values, n) : [value]));
    const levels = [trace.high, trace.low, trace.mean]
      .map(values => column(values, (all, n) => [all[n - 1] ?? null, null]))
      .map(values =>
        log ? values.map(value => (value === null ? null : Math.max(value, range[0]))) : values,
      );
    return [column(trace.time_s, (all, n) => [all[n], all[n]]), ...levels];
  }

  #lanesHeight() {
    return (this.frame.trace.lanes?.length ?? 0) * LANE_HEIGHT;
  }

  #size() {
    return {width: this.element.clientWidth, height: this.height + this.#lanesHeight()};
  }

  #build() {
    this.plot?.destroy();
    this.ink = Object.fromEntries(
      ["faint", "grid", "text", "bad", "panel"].map(name => [name, colour(name)]),
    );
    const line = (this.ink.line = colour(this.tone));
    const pale = alpha => line.replace(")", `, ${alpha})`);
    const axis = {
      stroke: this.ink.faint,
      font: FONT,
      ticks: {show: false},
      grid: {stroke: this.ink.grid, width: 1},
    };
    const series = (stroke, width) => ({stroke, width, paths: stepped, points: {show: false}});
    this.plot = new uPlot(
      {
        ...this.#size(),
        padding: [MARKER_ROW, RIGHT_MARGIN, this.#lanesHeight(), 0],
        legend: {show: false},
        cursor: {y: false, points: {show: false}, drag: {x: false, y: false}, bind: {dblclick: () => null}},
        scales: {
          x: {time: false, range: () => this.frame.span},
          y: {distr: this.frame.log ? 3 : 1, range: () => this.frame.range},
        },
        axes: [
          {...axis, ...this.#timeAxis()},
          {...axis, ...this.#levelAxis()},
        ],
        series: [{}, series(pale(0.45), 1), series(pale(0.25), 1), series(line, 1.25)],
        bands: [{series: [1, 2], fill: pale(0.2)}],
        hooks: {draw: [plot => this.#annotate(plot)], setCursor: [plot => this.#read(plot)]},
      },
      this.#columns(),
      this.element,
    );
  }

  #timeAxis() {
    return {
      size: AXIS_HEIGHT,
      incrs: TIME_STEPS,
      space: (plot, n, from, to) => 44 + LETTER_WIDTH * this.time.tick(to, (to - from) / 10, to).length,
      splits: (plot, n, from, to, step) => multiples(step, from, to, step >= 1 ? (this.time.origin ?? 0) : 0),
      values: (plot, ticks, n, space, step) => {
        const labels = ticks.map(tick => this.time.tick(tick, step, this.frame.span[1]));
        // A screen reader sees nothing of a canvas.
        this.element.setAttribute("aria-description", `Time axis: ${labels.join(", ")}`);
        const edge = plot.bbox.width / uPlot.pxRatio + RIGHT_MARGIN;
        const fits = (label, n) => plot.valToPos(ticks[n], "x") + (LETTER_WIDTH * label.length) / 2 <= edge;
        return labels.map((label, n) => (fits(label, n) ? label : null));
      },
    };
  }

  #levelAxis() {
    const values = (plot, ticks) => ticks.map(tick => tickLabel(tick, this.frame.trace.unit));
    const logarithmic = {
      splits: (plot, n, bottom, top) => logTicks(bottom, top),
      filter: (plot, ticks) => ticks,
    };
    return {size: AXIS_WIDTH, gap: 6, values, ...(this.frame.log && logarithmic)};
  }

  #read(plot) {
    const {trace, span} = this.frame;
    const step = (span[1] - span[0]) / this.points;
    if (!(plot.cursor.left >= 0)) return void (this.cursor.textContent = "");
    const time = plot.posToVal(plot.cursor.left, "x");
    const n = trace.time_s.findLastIndex(start => start <= time);
    const [mean, low, high] = [trace.mean[n], trace.low[n], trace.high[n]].map(value =>
      si(value, trace.unit, 4),
    );
    const gap = trace.gaps.find(each => each.start_s <= time && time <= each.end_s);
    const marker = trace.markers.find(each => Math.abs(each.time_s - time) < 4 * step);
    const level =
      trace.mean[n] == null
        ? `no data${gap ? `: ${gap.reason}` : ""}`
        : low === high
          ? mean
          : `${mean} (${low} to ${high})`;
    this.cursor.textContent = [marker?.label, this.time.at(time, step), level].filter(Boolean).join("  ·  ");
  }

  #annotate(plot) {
    const {ctx, bbox} = plot;
    const ratio = uPlot.pxRatio;
    const box = {
      left: bbox.left / ratio,
      top: bbox.top / ratio,
      width: bbox.width / ratio,
      height: bbox.height / ratio,
    };
    const x = time => box.left + Math.min(Math.max(plot.valToPos(time, "x"), 0), box.width);
    const [from, to] = this.frame.span;
    const pen = {
      ...box,
      ctx,
      x,
      right: box.left + box.width,
      bottom: box.top + box.height,
      stripe(start, end, top, height, fill, alpha) {
        if (end < from || start > to) return;
        Object.assign(ctx, {fillStyle: fill, globalAlpha: alpha});
        ctx.fillRect(x(start), top, Math.max(x(end) - x(start), 1.5), height);
      },
      write(text, left, middle, fill, align = "left") {
        Object.assign(ctx, {
          fillStyle: fill,
          globalAlpha: 1,
          textAlign: align,
          textBaseline: "middle",
          font: FONT,
        });
        ctx.fillText(text, left, middle);
        return ctx.measureText(text).width;
      },
    };
    ctx.save();
    ctx.scale(ratio, ratio);
    this.#drawGaps(pen);
    this.#drawMarkers(pen);
    this.#drawLanes(pen);
    const {selection} = this.frame;
    if (selection) {
      pen.stripe(...selection, pen.top, pen.height, this.ink.text, 0.12);
      for (const edge of selection) pen.stripe(edge, edge, pen.top, pen.height, this.ink.text, 0.7);
    }
    ctx.restore();
  }

  #drawGaps(pen) {
    for (const {start_s, end_s, reason} of this.frame.trace.gaps) {
      pen.stripe(start_s, end_s, pen.top, pen.height, this.ink.bad, 0.16);
      const room = pen.x(end_s) - pen.x(start_s);
      const text = [`no data: ${reason}`, "no data", "gap"].find(each => each.length * LETTER_WIDTH < room);
      if (text) pen.write(text, pen.x(start_s) + room / 2, pen.top + pen.height / 2, this.ink.bad, "center");
    }
  }

  #drawMarkers(pen) {
    const {trace, windows = [], span} = this.frame;
    for (const {time_s, end_s} of windows) pen.stripe(time_s, end_s, pen.top - 3, 3, this.ink.text, 0.55);
    const visible = trace.markers.filter(({time_s}) => span[0] <= time_s && time_s <= span[1]);
    const marks = visible.filter(({kind}) => kind !== "log");
    for (const {time_s, kind} of visible) {
      if (kind === "log") pen.stripe(time_s, time_s, pen.bottom - 7, 7, this.ink.text, 0.8);
      else
        pen.stripe(
          time_s,
          time_s,
          pen.top - 16,
          marks.length < 40 ? pen.height + 16 : 22,
          this.ink.text,
          0.45,
        );
    }
    // Log lines are named only where they would crowd out no mark.
    let free = 0;
    for (const {time_s, label} of marks.length || visible.length > 8 ? marks : visible) {
      const left = pen.x(time_s);
      const room = Math.min(Math.floor((pen.right - left) / LETTER_WIDTH), 28);
      const text = label.length > room ? `${label.slice(0, Math.max(room - 1, 0))}…` : label;
      if (left >= free) free = left + 10 + pen.write(text, left + 5, pen.top - 11, this.ink.text);
    }
  }

  #drawLanes(pen) {
    (this.frame.trace.lanes ?? []).forEach(({activity, label, share, spans}, n) => {
      const top = pen.bottom + AXIS_HEIGHT + n * LANE_HEIGHT;
      pen.write(percent(share), pen.left - 8, top + 16, this.ink.line, "right");
      pen.write(this.hidesIds ? label : `${activity}: ${label}`, pen.left, top + 6, this.ink.faint);
      pen.stripe(...this.frame.span, top + 13, 7, this.ink.grid, 0.6);
      for (const span of spans) pen.stripe(...span, top + 13, 7, this.ink.line, 0.9);
    });
  }
}
