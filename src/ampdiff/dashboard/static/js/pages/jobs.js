// Checks, experiments and bisections: how far they are, and what they found.

import {get, link, pause} from "../api.js";
import {badge, empty, fill, fillIfChanged, h, warnings} from "../dom.js";
import {dateTime, percent} from "../format.js";
import {comparisonLink} from "../labels.js";

/** More than are ever kept, so that none is left out. */
const EVERY_JOB = 100000;

function comparisonRow(comparison) {
  const {label, verdict} = comparison;
  return h("span.row", h("a", {href: comparisonLink(comparison)}, label), verdict && badge(verdict, verdict));
}

function card(row, {word, tone, comparisons}) {
  const {job, title, started_at, state, progress, step, summary, session, runs, warnings: cautions} = row;
  const links = [
    session && h("a", {href: link(["sessions", session])}, "See its session"),
    comparisons.map(comparisonRow),
  ];
  return [
    h(
      ".row",
      h("h3.label", title),
      badge(word, tone),
      h("span.grow"),
      h("span.faint", dateTime(started_at)),
      h("code.faint", job),
    ),
    state === "running"
      ? h(".row", h("progress", {value: progress}), percent(progress), h("span.faint", step))
      : h("p.outcome", summary),
    warnings(cautions),
    h(".row.links", links),
    runs.length > 0 &&
      h(
        "details",
        {open: state === "running"},
        h("summary", `Runs: ${runs.length}`),
        h(
          "ol",
          runs.map(({session, note}) => h("li", h("a", {href: link(["sessions", session])}, note))),
        ),
      ),
  ];
}

export default async function jobsPage(root, {signal}) {
  const list = h(".stack");
  const cards = new Map();
  const none = empty(
    "No jobs yet",
    "Those that ",
    h("code", "ampdiff check"),
    ", ",
    h("code", "experiment"),
    " and ",
    h("code", "bisect"),
    " start, or their tools, appear here as they run.",
  );
  fill(root, h(".row.title", h("h1", "Jobs")), list);
  for (;;) {
    const {jobs, page: outcomes} = await get("jobs", {limit: EVERY_JOB}, signal);
    const ids = jobs.map(({job}) => job);
    for (const job of jobs) {
      if (!cards.has(job.job)) cards.set(job.job, h("section.panel.stack"));
      fillIfChanged(cards.get(job.job), job, () => card(job, outcomes[job.job]));
    }
    fillIfChanged(list, ids, () => (ids.length ? ids.map(id => cards.get(id)) : none));
    await pause(1500, signal);
  }
}
