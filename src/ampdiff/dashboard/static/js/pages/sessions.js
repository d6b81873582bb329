// The list of sessions.

import {get, link} from "../api.js";
import {button, empty, fill, h, table} from "../dom.js";
import {dateTime, duration, si} from "../format.js";
import {importFile} from "../importing.js";
import {caveats, sessionLabel, shortHash, stateBadge} from "../labels.js";

const PAGE = 100;

function railMean(rail) {
  return "mean_power_w" in rail ? si(rail.mean_power_w, "W") : si(rail.mean_current_a, "A");
}

export default async function sessionsPage(root, {query, signal}) {
  const limit = Number(query.get("limit")) || PAGE;
  const {sessions, total} = await get("sessions", {limit}, signal);
  const picker = h("input", {
    type: "file",
    hidden: true,
    onchange: async () => {
      await importFile(picker.files[0]);
      picker.value = "";
    },
  });
  const boxes = sessions.map(row =>
    h("input", {type: "checkbox", value: row.session, "aria-label": `Choose ${sessionLabel(row)}`, onchange: chosen}),
  );
  const compare = button(
    "Compare two",
    () => {
      const [candidate, baseline] = ticked();
      location.hash = link("compare", {baseline, candidate});
    },
    {disabled: true, title: "Tick two sessions. The older is the baseline."},
  );

  function ticked() {
    return boxes.filter(box => box.checked).map(box => box.value);
  }

  function chosen() {
    compare.disabled = ticked().length !== 2;
  }

  const rows = sessions.map((row, n) => [
    boxes[n],
    h("span.row", h("a.label", {href: link(["sessions", row.session])}, sessionLabel(row)), stateBadge(row.duration_s === null ? "damaged" : row.state)),
    dateTime(row.started_at),
    duration(row.duration_s),
    h(
      "span.row",
      row.means.map(rail => [
        h("span", h("span.faint", `${rail.meter} `), h("span.figure", railMean(rail))),
        caveats(rail),
      ]),
      row.means.length > 0 &&
        row.meters.length > row.means.length &&
        h("span.faint", `and ${row.meters.length - row.means.length} more`),
    ),
    h("code.faint", shortHash(row.commit)),
    h("code.faint", row.session),
  ]);
  fill(
    root,
    h(
      ".row.title",
      h("h1.grow", "Sessions"),
      total > 1 && compare,
      button("Import a file…", () => picker.click()),
      picker,
    ),
    total
      ? h("section.panel", table(["", "Name", "Started", ">Length", "Mean", "Commit", "Id"], rows))
      : empty(
          "No sessions yet",
          "Start one on the ",
          h("a", {href: link("live")}, "Live"),
          " page, or drop a capture anywhere here.",
        ),
    total > sessions.length &&
      h("a", {href: link("sessions", {limit: limit + PAGE})}, `Show more of the ${total}`),
  );
}
