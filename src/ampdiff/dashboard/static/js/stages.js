// The stages inside one activity's wakes, as `ampdiff wakes` gives them.

import {get} from "./api.js";
import {button, fill, h, loading, problem, shareCell, table, warnings} from "./dom.js";
import {cost, counted, duration, either, elapsed} from "./format.js";
import {wakeChart} from "./wake-chart.js";

const LISTED_WAKES = 5;
/** A wake's start is named to the millisecond. */
const START_STEP_S = 1e-3;

const moment = time_s => elapsed(time_s, START_STEP_S, Math.max(time_s, 1));

function stagesChart({stages}) {
  const last = stages.at(-1);
  const line = {
    edges: [...stages.map(({offset_s}) => offset_s), last.offset_s + last.duration_s],
    levels: stages.map(stage => stage.mean_a ?? stage.mean_w),
    tone: "trace-0",
  };
  const marks = stages.map((stage, n) => ({...stage, tone: n % 2 ? "plain" : "shaded", text: String(n + 1)}));
  return wakeChart("Stages of the wake", "mean_a" in last ? "A" : "W", [line], marks);
}

function stagesTable({stages}) {
  const rows = stages.map((stage, n) => [
    n + 1,
    duration(stage.offset_s),
    duration(stage.duration_s),
    either(stage, "mean_a", "mean_w"),
    cost(stage),
    shareCell(stage.share),
    stage.label,
  ]);
  return table(["Stage", ">From", ">Lasts", ">Level", ">Takes", "Share", "Label"], rows);
}

function title({activity, count, variants, at_s}, meter, hidesId) {
  const usual = variants.reduce((left, each) => left - each.count, count);
  const which = at_s == null ? `typical of ${counted(usual, "wake")}` : `at ${moment(at_s)}`;
  const name = hidesId ? "Stages" : `Stages of ${activity}`;
  return [h("h2", name), h("span.faint.grow", meter ? `on ${meter}, ${which}` : which)];
}

/**
 * `query` is what a link needs to show the same stages. `onchange` is called when that changes.
 * With `hidesIds`, an id that only one rail uses is not shown.
 */
export class StagesPanel {
  constructor(path, timeline, hidesIds, onchange, signal) {
    Object.assign(this, {path, timeline, hidesIds, onchange, signal, query: {}});
    this.element = h("section.panel.stack.stages", {hidden: true});
  }

  async show(query) {
    this.query = query;
    this.onchange();
    this.element.hidden = !query.activity;
    if (!query.activity) return;
    if (!this.element.firstChild) fill(this.element, loading("Reading the wakes…"));
    const found = await get([...this.path, "wakes"], query, this.signal).catch(error => ({error}));
    if (this.query === query) fill(this.element, found.error ? problem(found.error) : this.#contents(found));
  }

  /** Shows an activity's typical wake, and brings it into sight. */
  async open(activity, meter) {
    await this.show({activity, meter});
    this.element.scrollIntoView({block: "nearest"});
  }

  #contents(found) {
    const {activity, meter, at} = this.query;
    const heading = h(
      ".row",
      title(found, meter, meter && this.hidesIds),
      at && button("The typical wake", () => this.show({activity, meter})),
      button("Hide", () => this.show({})),
    );
    const unusual = found.variants.map(
      each => `${counted(each.count, "wake")} of ${cost(each)}, the first at ${moment(each.first_s)}`,
    );
    return [
      heading,
      warnings(found.warnings),
      found.stages.length > 0 && h(".pair", stagesChart(found), stagesTable(found)),
      unusual.length > 0 &&
        h("p", `Unlike the rest, and left out of the typical wake: ${unusual.join("; ")}.`),
      h(
        ".row",
        h("span.faint", "The costliest:"),
        found.wakes.slice(0, LISTED_WAKES).map(wake => this.#wakeButton(wake)),
      ),
    ];
  }

  #wakeButton(wake) {
    const {start_s, duration_s} = wake;
    return button(`${cost(wake)} at ${moment(start_s)}`, () => {
      this.timeline.zoom(start_s - duration_s / 4, start_s + (5 * duration_s) / 4);
      this.show({...this.query, at: `${(start_s + duration_s / 2).toFixed(6)}s`});
    });
  }
}
