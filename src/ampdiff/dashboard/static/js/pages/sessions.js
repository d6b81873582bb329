// The list of sessions.

import {link} from "../api.js";
import {badge, button, empty, fill, h, table} from "../dom.js";
import {dateTime, duration} from "../format.js";
import {deleteSessions, renameSession} from "../housekeeping.js";
import {importFile} from "../importing.js";
import {caveats, commitOf, listSessions, meanOf, sessionFacts, sessionLabel, stateBadge} from "../labels.js";

const PAGE = 100;
const HEADINGS = ["", "Name", "Commit", "Mode", "Overall mean", "Started", ">Length", "Id", ""];

const named = row => ({session: row.session, label: sessionLabel(row), facts: sessionFacts(row)});

function means(row) {
  const others = row.means.length && row.meters.length - row.means.length;
  const everyRail = link(["sessions", row.session], {rail: row.meters});
  return h(
    "span.row",
    row.means.map(rail =>
      h(
        "span.row.unbroken",
        h("span", h("span.faint", `${rail.meter} `), h("span.figure", meanOf(rail))),
        caveats(rail),
      ),
    ),
    others > 0 && h("a", {href: everyRail}, `and ${others} more`),
  );
}

function cells(row, box, reload) {
  const label = sessionLabel(row);
  return [
    box,
    h(
      "span.row",
      h("a.label", {href: link(["sessions", row.session])}, label),
      stateBadge(row.damage ? "damaged" : row.state),
      row.baseline && badge("baseline"),
    ),
    h("code.faint", commitOf(row)),
    row.mode,
    means(row),
    dateTime(row.started_at),
    duration(row.duration_s),
    h("code.faint", row.session),
    button("Rename", () => renameSession(named(row), reload), {
      class: "link",
      "aria-label": `Rename ${label}`,
    }),
  ];
}

function filePicker() {
  const onchange = async () => {
    for (const file of [...picker.files]) await importFile(file);
    picker.value = "";
  };
  const picker = h("input", {type: "file", multiple: true, hidden: true, onchange});
  return [button("Import a file…", () => picker.click()), picker];
}

export default async function sessionsPage(root, {query, signal, reload}) {
  const limit = Number(query.get("limit")) || PAGE;
  const {sessions, total} = await listSessions(limit, signal);
  const ticked = () => sessions.filter((row, n) => boxes[n].checked);
  const onchange = () => {
    compare.disabled = ticked().length !== 2;
    remove.disabled = !ticked().length;
  };
  const boxes = sessions.map(row =>
    h("input", {type: "checkbox", "aria-label": `Choose ${sessionLabel(row)}`, onchange}),
  );
  const compareTicked = () => {
    const [candidate, baseline] = ticked().map(row => row.session);
    location.hash = link("compare", {baseline, candidate});
  };
  const compare = button("Compare two", compareTicked, {
    disabled: true,
    title: "Tick two sessions. The older is the baseline.",
  });
  const remove = button("Delete…", () => deleteSessions(ticked().map(named), reload), {
    disabled: true,
    title: "Tick the sessions to delete.",
  });
  const rows = sessions.map((row, n) => cells(row, boxes[n], reload));
  const advice = [
    "Start one on the ",
    h("a", {href: link("live")}, "Live"),
    " page, or drop a capture anywhere here.",
  ];
  fill(
    root,
    h(".row.title", h("h1.grow", "Sessions"), total > 1 && compare, total > 0 && remove, filePicker()),
    total ? h("section.panel", table(HEADINGS, rows)) : empty("No sessions yet", advice),
    total > sessions.length &&
      h("a", {href: link("sessions", {limit: limit + PAGE})}, `Show more of the ${total}`),
  );
}
