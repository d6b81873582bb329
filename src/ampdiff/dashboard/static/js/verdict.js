// A comparison's verdict, its parts and its stages. The server words each figure, as it does for a report.

import {badge, batteryReadout, h, panel, percentOf, readout, table, warnings} from "./dom.js";
import {percent, words} from "./format.js";
import {traceTone} from "./labels.js";
import {wakeChart} from "./wake-chart.js";

const CHANGE = "Change (95%)";
const STAGE_HEADINGS = [">From", ">Before", ">After", `>${CHANGE}`, "How", "Label"];

function headline(found) {
  // Readings that cannot be true have no figures.
  const judged = found.page.parts[0]?.cells;
  const bounds = found.interval_percent?.map(bound => percent(bound / 100, "+")).join(" to ");
  const readouts = [
    h(".readout", h("dt", "Verdict"), h("dd.word", words(found.verdict))),
    judged && [readout("Before", judged.before, judged.name), readout("After", judged.after)],
    found.change_percent != null && readout("Change", percent(found.change_percent / 100, "+"), bounds),
    found.page.battery && batteryReadout(found.page.battery),
  ];
  return h(`section.panel.verdict.${found.verdict}`, h("dl.readouts", readouts), h("p", found.summary));
}

function partsTable(parts) {
  // Only figures in one unit can share the bars' scale.
  const drawn = parts.filter(({unit}) => unit === parts[0].unit);
  const ends = drawn.flatMap(({change, margin}) => [0, change - margin, change + margin]);
  const low = Math.min(...ends);
  const high = Math.max(...ends);
  const at = value => percentOf((value - low) / (high - low || 1));
  const rows = parts.map(part => {
    const {cells, change, margin} = part;
    const places = {
      "--zero": at(0),
      "--from": at(change - margin),
      "--to": at(change + margin),
      "--at": at(change),
    };
    return [
      part === parts[0] ? h("b", cells.name) : cells.name,
      cells.before,
      cells.after,
      cells.change,
      h("span.faint", cells.interval),
      drawn.includes(part) && h(`span.interval.${cells.verdict}`, {style: places}, h("b"), h("i")),
      badge(cells.verdict, cells.verdict),
    ];
  });
  return table(["Part", ">Before", ">After", ">Change", "95% interval", "", "Verdict"], rows);
}

function markOf(stage) {
  const name = stage.cells.Label ? `${stage.cells.Label}: ` : "";
  return {...stage, tone: stage.verdict, text: `${name}${stage.how}, ${stage.cells[CHANGE]}`};
}

function stageCells({cells, how, verdict}) {
  return [cells.From, cells.Before, cells.After, cells[CHANGE], how && badge(how, verdict), cells.Label];
}

function alignedWakes(wake) {
  const lines = [wake.baseline, wake.candidate].map(([edges, levels], n) => ({
    edges,
    levels,
    tone: traceTone(n),
  }));
  const changed = wake.stages.filter(({how}) => how).sort((a, b) => Math.abs(b.change) - Math.abs(a.change));
  const name = `The typical wake of ${wake.activity ?? "both sides"}, aligned at its start`;
  const keys = ["Before", "After"].map((side, n) =>
    h("span.key", {style: {"--tone": `var(--${traceTone(n)})`}}, side),
  );
  return h(
    "details.panel.wake",
    {open: changed.length > 0},
    h("summary", h("h2", name), !changed.length && " No stage differs measurably."),
    h(".row", keys),
    wakeChart(name, wake.unit, lines, changed.map(markOf)),
    table(STAGE_HEADINGS, wake.stages.map(stageCells)),
  );
}

export function verdict(found) {
  return [
    headline(found),
    warnings(found.warnings),
    found.page.parts.length > 0 &&
      panel("The change, and the draw that each part accounts for", partsTable(found.page.parts)),
    found.page.wakes.map(alignedWakes),
  ];
}
