// Checks, experiments and bisections: how far they are, and what they found.

import {get, link, pause} from "../api.js";
import {badge, empty, fill, fillIfChanged, h, warnings} from "../dom.js";
import {dateTime, percent} from "../format.js";

const TONES = {running: "warn", failed: "bad"};

function card({job, title, started_at, state, progress, step, summary, session, runs, warnings: cautions}) {
  return [
    h(
      ".row",
      h("h3.label", title),
      badge(state, TONES[state]),
      h("span.grow"),
      h("span.faint", dateTime(started_at)),
      h("code.faint", job),
    ),
    state === "running"
      ? h(".row", h("progress", {value: progress}), percent(progress), h("span.faint", step))
      : h("p.outcome", summary),
    warnings(cautions),
    session && h("p", h("a", {href: link(["sessions", session])}, "See its session")),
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
  const list = h(".stack"),
    cards = new Map();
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
    const {jobs} = await get("jobs", {}, signal),
      ids = jobs.map(({job}) => job);
    for (const job of jobs) {
      if (!cards.has(job.job)) cards.set(job.job, h("section.panel.stack"));
      fillIfChanged(cards.get(job.job), job, () => card(job));
    }
    fillIfChanged(list, ids, () => (ids.length ? ids.map(id => cards.get(id)) : none));
    await pause(1500, signal);
  }
}
