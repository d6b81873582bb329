// Each meter's trace, figures and state, and the buttons that log a session.

import {PATIENCE_MS, get, pause, remember} from "../api.js";
import {
  badge,
  button,
  empty,
  fill,
  fillIfChanged,
  h,
  percentOf,
  problem,
  readout,
  switcher,
  warnings,
} from "../dom.js";
import {UNITS, duration, elapsed, percent, si} from "../format.js";
import {about, caveats, traceTone} from "../labels.js";
import {LoggingControls} from "../logging.js";
import {Scope} from "../scope.js";

const WINDOWS = [
  [2, "2 s"],
  [10, "10 s"],
  [60, "1 min"],
  [600, "10 min"],
  [3600, "1 h"],
];
const TONES = {
  live: "better",
  logging: "recording",
  busy: "warn",
  waiting: "warn",
  unchanged: "warn",
  unavailable: "bad",
  stale: "bad",
  "no value": "bad",
  "not current": "bad",
};
const EVERY_MS = 400;
const LONGEST_REST_MS = 3000;
/** Up to this many meters get a card of the full width. */
const ROOMY_METERS = 4;
/** Asked for until a trace has a width. */
const FIRST_POINTS = 300;

class MeterCard {
  constructor(tone, height, reopen, signal) {
    this.reopen = reopen;
    const ago = (time, step) =>
      this.now - time < step / 2 ? "now" : `−${elapsed(this.now - time, step, this.seconds)}`;
    this.time = {tick: ago, at: ago};
    this.scope = new Scope({tone, height, time: this.time, signal});
    this.legend = h(".row");
    this.figures = h("dl.readouts");
    this.notes = h(".stack");
    this.element = h(
      "section.panel.channel.meter",
      {style: {"--tone": `var(--${tone})`}},
      h(".row.legend", this.legend, this.scope.cursor),
      this.notes,
      h(".face", this.figures, this.scope.element),
    );
  }

  show(meter, windowSeconds) {
    const {name, state, output, simulated, doubt, trace} = meter;
    fillIfChanged(this.legend, [state, output, simulated, about(meter), doubt], () => [
      h("h3", name),
      badge(state, TONES[state]),
      caveats(meter),
      output === "on" && badge("output on"),
      state === "released" && button("Open it again", this.reopen),
      h("span.faint", doubt ? doubt[0].toUpperCase() + doubt.slice(1) : about(meter)),
    ]);
    // The sentence starts with the time of this try, which is no news.
    const cause = meter.problem?.replace(/^No reading from \S+ at \S+ /, "");
    const doubts = meter.reading && meter.figures?.warnings;
    fillIfChanged(this.notes, [cause, meter.warnings, doubts], () => [
      cause && problem({message: cause}),
      warnings(doubts),
      warnings(meter.warnings),
    ]);
    fill(this.figures, this.#readouts(meter));
    // The trace ends at "now", which an old one does not.
    const isDrawn = Boolean(trace?.linear) && state !== "not current";
    this.scope.element.classList.toggle("blank", !isDrawn);
    if (!isDrawn) return;
    this.now = trace.end_s;
    this.seconds = windowSeconds;
    this.time.origin = -this.now;
    // Once logarithmic it stays so, or the axis would flip whenever a wake left the window.
    const log = Boolean(trace.log && (trace.prefers_log || this.scope.frame?.log));
    this.scope.show({
      trace,
      log,
      range: log ? trace.log : trace.linear,
      span: [this.now - windowSeconds, this.now],
    });
  }

  #readouts({reading, figures, quantity = reading?.quantity ?? "current_a", voltage_assumed}) {
    const unit = UNITS[quantity];
    const level = reading && figures?.[quantity];
    const covered = figures?.coverage < 0.99 ? `, ${percent(figures.coverage)} covered` : "";
    const assumed = voltage_assumed && reading?.voltage_v != null && "assumed";
    const now = figures?.false_readings ? null : reading?.[quantity];
    return [
      readout(level ? `Mean of ${duration(figures.duration_s)}${covered}` : "Mean", si(level?.mean, unit, 4)),
      readout("Now", si(now, unit), reading?.bursty && "bursty load"),
      readout("Peak", si(level?.max, unit)),
      readout("Voltage", si(reading?.voltage_v, "V"), assumed),
      quantity === "current_a" &&
        readout("Mean power", si(level && figures.power_w?.mean, "W"), assumed && "voltage assumed"),
    ];
  }
}

function shares({meters, total_w}, toneOf) {
  const known = meters.filter(({share}) => share != null);
  const left = meters.filter(({share}) => share == null).map(({name}) => name);
  const styled = (meter, more) => ({style: {"--tone": `var(--${toneOf(meter)})`, ...more}});
  const feeds = ({name}) => meters.some(other => other.fed_by === name);
  return [
    h(
      ".row",
      h("h2", "Share of power"),
      h("b.figure", si(total_w, "W")),
      known.map(meter =>
        h("span.key", styled(meter), `${meter.name}${feeds(meter) ? " itself" : ""} ${percent(meter.share)}`),
      ),
      left.length > 0 && h("span.faint", `without ${left.join(", ")}, whose power is unknown`),
    ),
    h(
      ".shares",
      known.map(meter => h("i", styled(meter, {width: percentOf(meter.share)}))),
    ),
  ];
}

/** The same meters, once what was said of them is too old to show. */
function outdated(live) {
  const meters = live.meters.map(meter => ({...meter, state: "not current", reading: null, share: null}));
  return {...live, meters, total_w: null};
}

function trouble({code, message}) {
  if (code !== "no_meters") return problem({message});
  return empty("No meter is set up", `${message} Saved captures need none: drop one here.`);
}

class Meters {
  /** `reopen` is called to open the meters that were released. */
  constructor(reopen, signal) {
    Object.assign(this, {reopen, signal, cards: new Map()});
    this.rails = h("section.panel.stack", {hidden: true});
    this.grid = h(".meters");
  }

  get points() {
    return [...this.cards.values()][0]?.scope.points ?? FIRST_POINTS;
  }

  show(live, seconds) {
    const names = live.meters.map(({name}) => name);
    const toneOf = ({name}) => traceTone(names.indexOf(name));
    const many = names.length > ROOMY_METERS;
    const height = many ? 130 : names.length > 1 ? 230 : 400;
    for (const meter of live.meters.filter(({name}) => !this.cards.has(name))) {
      this.cards.set(meter.name, new MeterCard(toneOf(meter), height, this.reopen, this.signal));
    }
    this.grid.classList.toggle("many", many);
    fillIfChanged(this.grid, names, () => names.map(name => this.cards.get(name).element));
    for (const meter of live.meters) this.cards.get(meter.name).show(meter, seconds);
    this.rails.hidden = names.length < 2;
    fill(this.rails, shares(live, toneOf));
  }
}

export default async function livePage(root, {query, signal}) {
  let [seconds] = WINDOWS.find(([each]) => each === Number(query.get("window"))) ?? WINDOWS[1];
  // The server leaves alone a meter that was released since then.
  let since = null;
  let isReopening = true;
  let expiry;
  const meters = new Meters(() => (isReopening = true), signal);
  const logging = new LoggingControls(signal);
  const failure = h("div");
  const windows = switcher("Window", WINDOWS, seconds, chosen => {
    seconds = chosen;
    remember("live", {window: chosen});
  });
  const top = h(".row.title", h("h1", "Live"), windows, h("span.grow"), logging.forms);

  for (;;) {
    const began = performance.now();
    const asked = {window_s: seconds, points: meters.points, since: isReopening ? null : since};
    isReopening = false;
    const live = await get("live", asked, signal).catch(error => ({
      meters: [],
      recording: [],
      problem: error,
    }));
    if (!root.contains(top)) fill(root, top, failure, logging.outcome, meters.rails, meters.grid);
    since = live.since ?? since;
    windows.hidden = Boolean(live.problem);
    fillIfChanged(failure, live.problem?.message ?? null, () => live.problem && trouble(live.problem));
    meters.show(live, asked.window_s);
    // A slow answer earns a longer rest, so that an open page never keeps a small computer busy.
    const rest = Math.min(Math.max(EVERY_MS, 2 * (performance.now() - began)), LONGEST_REST_MS);
    clearTimeout(expiry);
    expiry = setTimeout(
      () => signal.aborted || meters.show(outdated(live), asked.window_s),
      rest + PATIENCE_MS,
    );
    await logging.show(live.recording, !live.problem);
    await pause(rest, signal);
  }
}
