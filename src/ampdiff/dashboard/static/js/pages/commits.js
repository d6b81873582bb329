// Power per commit, for one mode or set-up at a time.

import {get, link} from "../api.js";
import {badge, empty, fill, h, panel, percentOf, switcher, table, warnings} from "../dom.js";
import {counted, dateTime, percent, words} from "../format.js";
import {comparisonLink, meanOf, seriesPicker, shortHash} from "../labels.js";

const PAGE = 40;
/** Up to this many columns have room for a label each. */
const ROOMY_COLUMNS = 16;
const HEADINGS = ["Commit", "Subject", ">Mean", "Change", "Judged against", "Notes", "When"];
const SCOPES = [
  [false, "Measured"],
  [true, "All"],
];

const levelOf = run => run.mean_current_a ?? run.mean_power_w;
const runsOf = commit => [commit, ...(commit.other_runs ?? [])].filter(({session}) => session);

function toneOf({flag, verdict}) {
  if (flag === "creep") return "warn";
  return flag ? verdict : "";
}

/** A column a commit, from zero, oldest first. */
function chart(rows) {
  const drawn = rows.filter(({run}) => run && !run.unfit);
  if (!drawn.length) return null;
  const highest = Math.max(...drawn.map(({run}) => levelOf(run)));
  const columns = rows.toReversed().map(row => {
    const {commit, run} = row;
    const name = `${shortHash(commit.commit)} ${commit.subject}`;
    if (!drawn.includes(row))
      return h("span", {title: `${name}: no figure`}, h("i", {style: {"--height": "0px"}}));
    const isLabelled =
      rows.length <= ROOMY_COLUMNS || run.flag === "step" || row === drawn[0] || row === drawn.at(-1);
    return h(
      `a.${toneOf(run)}`,
      {href: link(["sessions", run.session]), title: `${name}: ${meanOf(run)}`, tabindex: -1},
      isLabelled && [meanOf(run), h("code", shortHash(commit.commit))],
      h("i", {style: {"--height": percentOf(levelOf(run) / highest)}}),
    );
  });
  const style = {"--columns": rows.length, "--narrowest": rows.length <= ROOMY_COLUMNS ? "4rem" : "0.5rem"};
  const quantity = drawn[0].run.mean_current_a == null ? "power" : "current";
  return panel(
    `Mean ${quantity} by commit, oldest first`,
    h(".scroll.from-end", h(".history", {style}, columns)),
  );
}

function creep(run, rows) {
  const text = `${percent(run.creep_percent / 100, "+")} since ${shortHash(run.creep_since)}`;
  const since = rows.find(({commit}) => commit.commit.startsWith(run.creep_since))?.run;
  const href = since && link("compare", {baseline: since.session, candidate: run.session});
  return [badge("slow creep", "warn"), h(href ? "a" : "span", {href}, text)];
}

function change(run, rows) {
  if (!run.verdict) return "";
  const href = comparisonLink({baseline: run.against_sessions, candidate: [run.session], usual: run.usual});
  const size = run.change_percent == null ? "compare" : percent(run.change_percent / 100, "+");
  return h(
    "span.row.unbroken",
    badge(run.verdict, run.verdict),
    h("a.figure", {href}, size),
    run.cause && words(run.cause),
    run.flag === "creep" && creep(run, rows),
  );
}

function reference({against, against_sessions, usual}) {
  if (!against) return "";
  const commit = h("code", shortHash(against));
  return usual
    ? h("span", `the usual level of ${counted(against_sessions.length, "run")}, up to `, commit)
    : commit;
}

function notes({dirty, verified, simulated, unfit}) {
  return h(
    "span.row",
    dirty && badge("uncommitted changes", "warn"),
    !verified && badge("firmware unverified"),
    simulated && badge("simulated", "warn"),
    unfit && h("span.label", unfit),
  );
}

function measurement(commit, run, rows) {
  if (!run) return [h("span.faint", commit.session ? "not in this mode" : "not measured"), "", "", ""];
  const mean = h("a", {href: link(["sessions", run.session])}, meanOf(run));
  return [mean, change(run, rows), reference(run), notes(run)];
}

const cells = ({commit, run}, rows) => [
  h("code.faint", shortHash(commit.commit)),
  h("span.label", commit.subject),
  ...measurement(commit, run, rows),
  dateTime(commit.time),
];

function nothingMeasured(all) {
  if (all)
    return empty(
      "None of these commits was measured",
      h("a", {href: link("commits")}, "See those that were"),
    );
  return empty("No commit has been measured", h("code", "ampdiff check"), " measures the current one.");
}

export default async function commitsPage(root, {query, signal}) {
  const limit = Number(query.get("limit")) || PAGE;
  const all = query.has("all");
  const go = change => link("commits", {...Object.fromEntries(query), ...change});
  const scope = switcher("Commits", SCOPES, all, each => (location.hash = go({all: each ? 1 : null})));
  const top = h(".row.title", h("h1.grow", "Commits"));
  let answer;
  try {
    answer = await get("commits", {limit, measured: !all}, signal);
  } catch (error) {
    return fill(root, top, empty("No history to show", error.message));
  }
  const {commits} = answer;
  const {series} = answer.page;
  const shown = series.find(({name}) => name === query.get("series")) ?? series[0];
  const rows = commits
    .map(commit => ({commit, run: runsOf(commit).find(run => shown.sessions.includes(run.session))}))
    .filter(({run}) => run || all);
  top.append(
    seriesPicker(series, shown, name => (location.hash = go({series: name}))),
    scope,
  );
  fill(
    root,
    top,
    warnings(answer.warnings),
    shown ? chart(rows) : nothingMeasured(all),
    rows.length > 0 &&
      h(
        "section.panel",
        table(
          HEADINGS,
          rows.map(row => cells(row, rows)),
        ),
      ),
    commits.length === limit && h("a", {href: go({limit: limit + PAGE})}, "Show older commits"),
  );
}
