// Scopes that share one stretch of time: what is in view and selected, and fetching it.

import {get, oneAtATime, pause} from "./api.js";
import {badge, button, fill, h, percentOf, problem, switcher} from "./dom.js";
import {NAMES, clock, dateTime, duration, elapsed} from "./format.js";
import {listen, overview} from "./gestures.js";
import {about, caveats} from "./labels.js";
import {Scope} from "./scope.js";

/** The room left around traces that share a level axis. */
const MARGIN_SHARE = 0.05;
const COLUMNS = ["time_s", "mean", "low", "high"];
const FEWEST_SAMPLES = 8;
/** Rows that are unevenly spaced have no rate, and may come in bursts as close as a scope's. */
const UNEVEN_RATE_HZ = 1e7;
/** Enough for one sample of the fastest file, in a link. */
const TIME_DECIMALS = 11;

/** The detail where there is some, and the whole session's outline around it, to show while more is fetched. */
function spliced(whole, detail) {
  if (!detail) return whole;
  const before = whole.time_s.findLastIndex(time => time < detail.start_s) + 1;
  const after = whole.time_s.findLastIndex(time => time <= detail.end_s) + 1;
  const columns = COLUMNS.map(name => {
    const end = name === "time_s" ? detail.start_s : null;
    return [name, [...whole[name].slice(0, before), end, ...detail[name], ...whole[name].slice(after)]];
  });
  return {...detail, ...Object.fromEntries(columns)};
}

export class Timeline {
  /**
   * `channels` holds {session, rail, tone, title}, with a session and a rail as the server describes them.
   * `onchange` is called when the view or the selection has settled. `sameScale` gives all one level axis.
   * `onactivity` is called with an activity and its rail, when its lane is clicked.
   */
  constructor(channels, {query, height, sameScale = false, onchange, onactivity, signal}) {
    Object.assign(this, {sameScale, onchange, onactivity, signal});
    const isMixed = sameScale && new Set(channels.map(({rail}) => rail.quantity)).size > 1;
    const asked = Object.keys(NAMES).find(key => key === query.get("quantity"));
    this.quantity = asked ?? (isMixed ? "power_w" : null);
    this.log = ["log", "linear"].includes(query.get("axis")) ? query.get("axis") === "log" : null;
    this.wallClock = query.get("time") === "clock" && channels[0].session.time_zero != null;
    this.channels = channels.map(channel => ({
      ...channel,
      scope: new Scope({...channel, height, time: this.#timeLabels(channel), signal}),
    }));
    const pair = names => names.map(name => parseFloat(query.get(name)));
    const [span, selection] = [pair(["from", "to"]), pair(["a", "b"])];
    this.span = this.#fitted(...(span[0] < span[1] ? span : [0, this.length]));
    this.selection = selection[0] < selection[1] ? selection : null;
    this.refresh = oneAtATime(() => this.#fetch());
    this.element = this.#layOut();
  }

  get length() {
    return Math.max(...this.channels.map(({session}) => session.duration_s)) || 1;
  }

  get isWhole() {
    return this.span[0] === 0 && this.span[1] >= this.length;
  }

  /** What a link needs to show the same view. */
  get query() {
    const rounded = time => Number(time.toFixed(TIME_DECIMALS));
    const [from, to] = this.isWhole ? [] : this.span.map(rounded);
    const [a, b] = this.selection?.map(rounded) ?? [];
    const axis = this.log === null ? null : this.log ? "log" : "linear";
    return {from, to, a, b, quantity: this.quantity, axis, time: this.wallClock ? "clock" : null};
  }

  zoom(from, to) {
    this.span = this.#fitted(from, to);
    this.#draw();
    this.refresh();
  }

  select(selection) {
    this.selection = selection;
    this.#draw();
    this.onchange();
  }

  /** Null gives each rail its own. */
  showQuantity(quantity) {
    Object.assign(this, {quantity, log: null});
    this.refresh();
  }

  showWallClock(wallClock) {
    this.wallClock = wallClock;
    this.#draw();
    this.onchange();
  }

  /** Puts a strip above the traces. Its `show` is given the span in view, whenever that is drawn. */
  setStrip(strip) {
    this.strip = strip;
    fill(this.above, strip?.element);
    this.#draw();
  }

  /** For a session that is still recording. A view of all of it stays so. */
  grow(session) {
    const wasWhole = this.isWhole;
    for (const channel of this.channels) {
      Object.assign(channel, {session, rail: session.rails.find(rail => rail.name === channel.rail.name)});
    }
    if (wasWhole) this.span = [0, this.length];
    return this.refresh();
  }

  #timeLabels({session: {time_zero}}) {
    const timeline = this;
    return {
      get origin() {
        return timeline.wallClock ? time_zero - new Date(time_zero * 1000).getTimezoneOffset() * 60 : 0;
      },
      tick: (time, step, end) =>
        this.wallClock && step >= 1e-3 ? clock(time_zero + time, step) : elapsed(time, step, end),
      at: (time, step) =>
        elapsed(time, step) +
        (time_zero == null ? "" : ` (${(step >= 60 ? dateTime : clock)(time_zero + time, step)})`),
    };
  }

  #fitted(from, to) {
    const fastest = Math.max(...this.channels.map(({rail}) => rail.rate_hz ?? UNEVEN_RATE_HZ));
    const width = Math.min(Math.max(to - from, FEWEST_SAMPLES / fastest), this.length);
    if (width === this.length) return [0, width];
    const start = Math.min(Math.max((from + to - width) / 2, 0), this.length - width);
    return [start, start + width];
  }

  scale(factor, around = (this.span[0] + this.span[1]) / 2) {
    const [from, to] = this.span;
    const [start, end] = this.#fitted(0, (to - from) * factor);
    this.zoom(...this.span.map(edge => around + ((edge - around) * (end - start)) / (to - from)));
  }

  pan(share) {
    this.zoom(...this.span.map(edge => edge + share * (this.span[1] - this.span[0])));
  }

  async #fetch() {
    try {
      const span = this.isWhole ? null : this.span;
      await Promise.all(this.channels.map(channel => this.#fetchChannel(channel, span)));
    } catch (error) {
      if (!this.signal.aborted) fill(this.failure, problem(error));
      return;
    }
    fill(this.failure);
    this.log ??= this.channels.some(({whole}) => whole.prefers_log);
    this.#draw();
    this.onchange();
    if (this.channels.some(({whole, detail}) => (detail ?? whole).lanes === null)) {
      this.waiting ??= pause(700, this.signal).then(() => {
        this.waiting = null;
        this.refresh();
      });
    }
  }

  async #fetchChannel(channel, span) {
    const {session, rail, scope} = channel;
    const quantity = rail.quantities.includes(this.quantity) ? this.quantity : rail.quantity;
    const ask = (start_s, end_s) =>
      get(
        ["sessions", session.session, rail.name, "trace"],
        {start_s, end_s, quantity, points: scope.points},
        this.signal,
      );
    const key = `${quantity} ${this.length} ${session.state}`;
    const keep = channel.key === key && (span || channel.whole.lanes);
    const [whole, detail] = await Promise.all([
      keep ? channel.whole : ask(0, this.length),
      span && ask(...span),
    ]);
    Object.assign(channel, {key, whole, detail, fetched: span, trace: spliced(whole, detail)});
  }

  #draw() {
    const ready = this.channels.filter(({trace}) => trace);
    for (const channel of ready) {
      const {scope, trace, rail} = channel;
      const peers = this.sameScale ? ready : [channel];
      const ranges = kind => peers.map(peer => peer.trace[kind] ?? peer.whole[kind]).filter(Boolean);
      const log = Boolean(this.log && ranges("log").length);
      const all = ranges(log ? "log" : "linear");
      const range = all.length ? covering(all, log) : [0, 1];
      // The coarse outline would show as a false spike at the edge of a view that has all its detail.
      const shown = channel.fetched === this.span ? channel.detail : trace;
      scope.show({
        trace: shown,
        range,
        log,
        span: this.span,
        selection: this.selection,
        windows: rail.windows,
      });
      const isAssumed = rail.voltage_assumed && trace.unit !== "A" && rail.quantity === "current_a";
      fill(
        channel.notes,
        isAssumed && badge("voltage assumed", "warn"),
        !trace.has_samples && badge("summaries only"),
      );
    }
    const [from, to] = this.span;
    this.strip?.show(this.span);
    this.axisSwitch.show(this.log);
    fill(this.width, duration(to - from));
    this.thumb.style.setProperty("--from", percentOf(from / this.length));
    this.thumb.style.setProperty("--width", percentOf((to - from) / this.length));
  }

  #layOut() {
    this.failure = h("div");
    this.above = h("div");
    this.width = h("output.span", {"aria-label": "Time in view"});
    this.thumb = h("i");
    this.axisSwitch = switcher(
      "Level axis",
      [
        [false, "Linear"],
        [true, "Log"],
      ],
      null,
      log => {
        this.log = log;
        this.#draw();
        this.onchange();
      },
    );
    this.tools = h(
      ".row",
      h(
        ".switcher",
        button("−", () => this.scale(2), {"aria-label": "Zoom out"}),
        button("+", () => this.scale(0.5), {"aria-label": "Zoom in"}),
        button("All", () => this.zoom(0, this.length)),
      ),
      this.width,
      h("span.grow"),
      this.axisSwitch,
    );
    const scopes = this.channels.map(channel => {
      const {scope, rail, title, tone} = channel;
      channel.notes = h("span.row");
      listen(this, channel);
      return h(
        ".channel",
        {style: {"--tone": `var(--${tone})`}},
        h(
          ".row.legend",
          h("h3", title),
          h("span.faint", about(rail)),
          caveats(rail),
          channel.notes,
          scope.cursor,
        ),
        scope.element,
      );
    });
    const help = "Scroll to zoom · drag to select · shift-drag to pan · keys: + − ← → 0, and [ ] to select";
    return h(
      "section.panel.timeline",
      this.tools,
      this.failure,
      this.above,
      h(`.${this.sameScale ? "pair" : "stack"}`, scopes),
      overview(this, this.thumb),
      h("p.faint.help", help),
    );
  }
}

/** Two flat traces far apart have little margin of their own, and would lie on the frame. */
function covering(ranges, log) {
  const low = Math.min(...ranges.map(([bottom]) => bottom));
  const high = Math.max(...ranges.map(([, top]) => top));
  const widest = Math.max(...ranges.map(([bottom, top]) => top - bottom));
  const margin = log ? 0 : (high - low - widest) * MARGIN_SHARE;
  return [low - margin, high + margin];
}
