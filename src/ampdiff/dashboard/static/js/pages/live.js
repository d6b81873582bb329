// Each meter's trace, figures and state, and the buttons that log a session.

import {get, link, pause, post, remember} from "../api.js";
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
import {Scope} from "../scope.js";

const WINDOWS = [
  [2, "2 s"],
  [10, "10 s"],
  [60, "1 min"],
  [600, "10 min"],
  [3600, "1 h"],
];
const TONES = {live: "better", logging: "recording", unavailable: "bad", busy: "warn"};
const EVERY_MS = 400,
  ROOMY_METERS = 4;

class MeterCard {
  constructor(tone, height, signal) {
    const ago = (time, step) =>
      this.now - time < step / 2 ? "now" : `−${elapsed(this.now - time, step, this.seconds)}`;
    this.time = {tick: ago, at: ago};
    this.scope = new Scope({tone, height, time: this.time, signal});
    [this.legend, this.figures, this.notes] = [h(".row"), h("dl.readouts"), h(".stack")];
    this.element = h(
      "section.panel.channel.meter",
      {style: {"--tone": `var(--${tone})`}},
      h(".row.legend", this.legend, this.scope.cursor),
      this.notes,
      h(".face", this.figures, this.scope.element),
    );
  }

  show(meter, windowSeconds) {
    const {name, state, output, simulated, reading, trace} = meter;
    fillIfChanged(this.legend, [state, output, simulated, about(meter), reading?.stale], () => [
      h("h3", name),
      badge(state, TONES[state]),
      caveats(meter),
      output === "on" && badge("output on"),
      reading?.stale && badge(`stale: ${reading.stale}`, "bad"),
      h("span.faint", about(meter)),
    ]);
    // The sentence starts with the time of this try, which is no news.
    const cause = meter.problem?.replace(/^No reading from \S+ at \S+ /, "");
    fillIfChanged(this.notes, [cause, meter.warnings], () => [
      cause && problem({message: cause}),
      warnings(meter.warnings),
    ]);
    fill(this.figures, this.#readouts(meter));
    this.scope.element.classList.toggle("blank", !trace?.linear);
    if (!trace?.linear) return;
    [this.now, this.seconds] = [trace.end_s, windowSeconds];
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
    const unit = UNITS[quantity],
      level = reading && figures?.[quantity];
    const covered = figures?.coverage < 0.99 ? `, ${percent(figures.coverage)} covered` : "";
    const assumed = voltage_assumed && reading?.voltage_v != null && "assumed";
    return [
      readout(level ? `Mean of ${duration(figures.duration_s)}${covered}` : "Mean", si(level?.mean, unit, 4)),
      readout("Now", si(reading?.[quantity], unit), reading?.bursty && "bursty load"),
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

/** The forms stay in place while `show` is called, so that typing is never disturbed. */
function controls() {
  const outcome = h(".stack", {role: "status"}),
    running = h(".row");
  const send = async (action, body, control, then) => {
    control.disabled = true;
    try {
      const answer = await post(action, body);
      fill(outcome, h("p.faint", answer.summary), warnings(answer.warnings));
      then(answer);
    } catch (error) {
      fill(outcome, problem(error));
    }
    control.disabled = false;
  };
  const form = (action, ...fields) =>
    h(
      "form.row",
      {
        onsubmit(event) {
          event.preventDefault();
          const body = Object.fromEntries([...new FormData(this)].filter(([, text]) => text.trim()));
          send(action, body, this.querySelector("button"), () => this.reset());
        },
      },
      fields,
    );
  const start = form(
    "start",
    h("input", {name: "name", placeholder: "Name (optional)", "aria-label": "Session name", maxlength: 100}),
    h("input.short", {name: "duration", placeholder: "For: 30s, 8h", "aria-label": "Duration"}),
    h("button.primary", "Start logging"),
  );
  const mark = form(
    "mark",
    h("input", {
      name: "label",
      placeholder: "What happens now",
      "aria-label": "Marker label",
      required: true,
      maxlength: 200,
    }),
    h("button", "Mark"),
  );
  const timers = new Map();
  const entry = ({session, label}) => [
    badge("recording", "recording"),
    h("a.label", {href: link(["sessions", session])}, label),
    timers.set(session, h("span.figure")).get(session),
    button("Stop", event =>
      send("stop", {session}, event.target, () => (location.hash = link(["sessions", session]))),
    ),
  ];
  mark.hidden = true;
  return {
    forms: [start, mark, running],
    outcome,
    show(recording) {
      [start.hidden, mark.hidden] = [recording.length > 0, !recording.length];
      fillIfChanged(
        running,
        recording.map(({session}) => session),
        () => recording.map(entry),
      );
      for (const {session, duration_s, planned_s} of recording) {
        timers.get(session).textContent =
          elapsed(duration_s, 1, Math.max(duration_s, 100)) + (planned_s ? ` of ${duration(planned_s)}` : "");
      }
    },
  };
}

export default async function livePage(root, {query, signal}) {
  let [seconds] = WINDOWS.find(([each]) => each === Number(query.get("window"))) ?? WINDOWS[1];
  const cards = new Map(),
    logging = controls(),
    rails = h("section.panel.stack"),
    grid = h(".meters"),
    failure = h("div");
  const windows = switcher("Window", WINDOWS, seconds, chosen =>
    remember("live", {window: (seconds = chosen)}),
  );
  const top = h(".row.title", h("h1", "Live"), windows, h("span.grow"), logging.forms);
  const body = h(".stack", top, logging.outcome, rails, grid);

  function show(live, shownSeconds) {
    const toneOf = meter => traceTone(live.meters.indexOf(meter)),
      many = live.meters.length > ROOMY_METERS;
    const height = many ? 130 : live.meters.length > 1 ? 230 : 400;
    for (const meter of live.meters) {
      if (!cards.has(meter.name)) cards.set(meter.name, new MeterCard(toneOf(meter), height, signal));
    }
    const names = live.meters.map(({name}) => name);
    grid.classList.toggle("many", many);
    fillIfChanged(grid, names, () => names.map(name => cards.get(name).element));
    for (const meter of live.meters) cards.get(meter.name).show(meter, shownSeconds);
    rails.hidden = names.length < 2;
    fill(rails, shares(live, toneOf));
    logging.show(live.recording);
  }

  for (let first = true; ; first = false) {
    const began = performance.now(),
      window_s = seconds,
      points = [...cards.values()][0]?.scope.points ?? 300;
    const live = await get("live", {window_s, points}, signal).catch(error => ({error}));
    if (first) fill(root, failure, body);
    body.hidden = Boolean(live.error);
    fillIfChanged(
      failure,
      live.error?.message ?? null,
      () =>
        live.error &&
        (live.error.code === "no_meters"
          ? empty("No meter is set up", `${live.error.message} Saved captures need none: drop one here.`)
          : problem(live.error)),
    );
    if (!live.error) show(live, window_s);
    // A slow answer earns a longer rest, so that an open page never keeps a small computer busy.
    await pause(Math.min(Math.max(EVERY_MS, 2 * (performance.now() - began)), 3000), signal);
  }
}
