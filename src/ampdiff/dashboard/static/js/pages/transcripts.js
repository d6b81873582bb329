// What the agent was asked, which tools it called, and what it was told.

import {apiUrl, get, link} from "../api.js";
import {badge, empty, fill, h, table} from "../dom.js";
import {dateTime} from "../format.js";

const PAGE = 200;

const endBadge = reason =>
  badge(reason?.replaceAll("_", " ") ?? "unfinished", reason === "answered" ? "better" : "warn");

/** The frame runs no script, so it is loaded again in each theme. */
function transcriptFrame(id, signal) {
  const address = () => apiUrl(["transcripts", id], {theme: document.documentElement.dataset.theme});
  const frame = h("iframe", {src: address(), title: "Transcript"});
  addEventListener("themechange", () => (frame.src = address()), {signal});
  return frame;
}

export default async function transcriptsPage(root, {id, query, signal}) {
  if (id) {
    return fill(
      root,
      h(".row.title", h("h1.grow", "Transcript"), h("a", {href: link("transcripts")}, "All transcripts")),
      transcriptFrame(id, signal),
    );
  }
  const limit = Number(query.get("limit")) || PAGE;
  const {transcripts} = await get("transcripts", {limit}, signal);
  const rows = transcripts.map(row => [
    h("a.label", {href: link(["transcripts", row.transcript])}, row.question),
    dateTime(row.started_at),
    row.model,
    row.steps,
    endBadge(row.stop_reason),
  ]);
  fill(
    root,
    h(".row.title", h("h1", "Transcripts")),
    rows.length
      ? h("section.panel", table(["Question", "Asked", "Model", ">Steps", "Ended"], rows))
      : empty(
          "No transcripts yet",
          h("code", "ampdiff ask"),
          " and ",
          h("code", "ampdiff chat"),
          " keep theirs here.",
        ),
    rows.length === limit &&
      h("a", {href: link("transcripts", {limit: limit + PAGE})}, "Show older transcripts"),
  );
}
