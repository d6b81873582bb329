// Statistics of what is selected on a timeline, or else of what is in view.

import {get, oneAtATime} from "./api.js";
import {button, fill, fillIfChanged, h, problem, table, warnings} from "./dom.js";
import {UNITS, duration, elapsed, energy, percent, si} from "./format.js";

const HEADINGS = ["", ">Mean", ">Std dev", ">Min", ">Max", ">Charge", ">Energy", ">Samples", ">Covered"];

function row({title, rail}, figures) {
  const level = figures[rail.quantity];
  const unit = UNITS[rail.quantity];
  const assumed = rail.voltage_assumed && rail.quantity === "current_a" && figures.power_w?.integral;
  return [
    title,
    h("b", si(level?.mean, unit, 4)),
    ...["std", "min", "max"].map(key => si(level?.[key], unit)),
    si(figures.current_a?.integral, "C", 4),
    energy(figures.power_w?.integral, 4) + (assumed ? " (assumed V)" : ""),
    (level?.samples ?? 0).toLocaleString("en"),
    percent(figures.coverage),
  ];
}

export function selectionPanel(timeline, signal) {
  const heading = h(".row.heading");
  const body = h(".stack", {"aria-live": "polite"});
  const update = oneAtATime(async () => {
    const {selection, channels} = timeline;
    const [start_s, end_s] = selection ?? timeline.span;
    const step = Math.min((end_s - start_s) / 1000, 1);
    try {
      const figures = await Promise.all(
        channels.map(({session, rail}) =>
          get(["sessions", session.session, rail.name, "figures"], {start_s, end_s}, signal),
        ),
      );
      fill(
        body,
        table(
          HEADINGS,
          channels.map((channel, n) => row(channel, figures[n])),
        ),
        channels.map(({title}, n) => warnings(figures[n].warnings.map(text => `${title}: ${text}`))),
      );
    } catch (error) {
      fill(body, problem(error));
    }
    fillIfChanged(heading, [selection, start_s, end_s], () => [
      h("h2", selection ? "Selection" : "In view"),
      h(
        "span.faint.grow",
        `${elapsed(start_s, step, end_s)} to ${elapsed(end_s, step)} · ${duration(end_s - start_s)}`,
      ),
      selection && [
        button("Zoom to it", () => timeline.zoom(...selection)),
        button("Clear", () => timeline.select(null)),
      ],
    ]);
  });
  return {element: h("section.panel.selection", heading, body), update};
}

/** Calls `work` once things have been still for a moment, so that a zoom in progress has the server to itself. */
export function whenStill(work, signal) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || work(), 120);
  };
}
