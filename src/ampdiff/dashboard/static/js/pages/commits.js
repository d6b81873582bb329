// Power per commit.

import {get, link} from "../api.js";
import {badge, empty, fill, h, panel, percentOf, table, warnings} from "../dom.js";
import {dateTime, percent, si, words} from "../format.js";
import {shortHash} from "../labels.js";

const PAGE = 40;

const meanOf = row => (row.mean_current_a != null ? [row.mean_current_a, "A"] : [row.mean_power_w, "W"]);

/** A column a commit, from zero, oldest first. Those in another unit than the newest are left blank. */
function chart(commits) {
  const unit = meanOf(commits.find(({session}) => session))[1];
  const drawn = commits.filter(row => row.session && meanOf(row)[1] === unit && !row.unfit);
  const highest = Math.max(...drawn.map(row => meanOf(row)[0]));
  const columns = commits.toReversed().map(row => {
    const name = `${shortHash(row.commit)} ${row.subject}`,
      figure = si(...meanOf(row));
    if (!drawn.includes(row))
      return h("span", {title: `${name}: no figure`}, h("i", {style: {"--height": "0px"}}));
    const tone = row.flag === "creep" ? "warn" : row.flag ? row.verdict : "";
    const isLabelled =
      commits.length <= 16 || row.flag === "step" || row === drawn[0] || row === drawn.at(-1);
    return h(
      `a.${tone}`,
      {href: link(["sessions", row.session]), title: `${name}: ${figure}`, tabindex: -1},
      isLabelled && [figure, h("code", shortHash(row.commit))],
      h("i", {style: {"--height": percentOf(meanOf(row)[0] / highest)}}),
    );
  });
  return panel(`Mean ${unit === "A" ? "current" : "power"} by commit, oldest first`, h(".history", columns));
}

function change(row, commits) {
  if (!row.verdict) return "";
  const before = commits.find(({commit}) => commit.startsWith(row.against));
  const size = row.change_percent == null ? "" : percent(row.change_percent / 100, "+");
  const href = before && link("compare", {baseline: before.session, candidate: row.session});
  return h(
    "span.row",
    badge(row.verdict, row.verdict),
    h(href ? "a.figure" : "span.figure", {href}, size),
    row.cause && words(row.cause),
    row.flag === "creep" && badge("slow creep", "warn"),
  );
}

function notes({session, mode, dirty, verified, simulated, unfit}) {
  return (
    session &&
    h(
      "span.row",
      mode && badge(`mode ${mode}`),
      dirty && badge("uncommitted changes", "warn"),
      !verified && badge("firmware unverified"),
      simulated && badge("simulated", "warn"),
      unfit && h("span.label", unfit),
    )
  );
}

export default async function commitsPage(root, {query, signal}) {
  const limit = Number(query.get("limit")) || PAGE,
    top = h(".row.title", h("h1", "Commits"));
  let answer;
  try {
    answer = await get("commits", {limit}, signal);
  } catch (error) {
    return fill(root, top, empty("No history to show", error.message));
  }
  const {commits} = answer;
  const rows = commits.map(row => [
    h("code.faint", shortHash(row.commit)),
    h("span.label", row.subject),
    dateTime(row.time),
    row.session
      ? h("a", {href: link(["sessions", row.session])}, si(...meanOf(row)))
      : h("span.faint", "not measured"),
    change(row, commits),
    notes(row),
  ]);
  fill(
    root,
    top,
    warnings(answer.warnings),
    commits.some(({session}) => session)
      ? chart(commits)
      : empty("No commit has been measured", h("code", "ampdiff check"), " measures the current one."),
    h(
      "section.panel",
      table(["Commit", "Subject", "When", ">Mean", "Against the one before", "Notes"], rows),
    ),
    commits.length === limit && h("a", {href: link("commits", {limit: limit + PAGE})}, "Show older commits"),
  );
}
