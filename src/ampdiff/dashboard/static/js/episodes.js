// A session's episodes: a strip along its trace, and a table. Each is a way to its place.

import {button, fill, h, percentOf, table} from "./dom.js";
import {cost, duration, either, elapsed} from "./format.js";
import {meanOf} from "./labels.js";

const ROLES = {off: "No power", startup: "Start-up"};
const OTHER_TONES = 3;
const MOST_LISTED = 200;
/** An episode that only borders the view reaches into it by less than this, through rounding. */
const TOUCHING_S = 1e-10;

function nameOf({role, kind, may_be_sleep}) {
  if (may_be_sleep) return "Off or asleep";
  return ROLES[role] ?? (role === "routine" ? `${kind}, the routine` : kind);
}

/** The routine has the trace's own colour, and like episodes share one of the rest. */
function toneOf({role, kind}) {
  if (role === "other") return `var(--trace-${1 + (Number(kind.slice(1)) % OTHER_TONES)})`;
  return {routine: "var(--trace-0)", startup: "var(--warn)", off: "var(--faint)"}[role];
}

function episodeStrip(episodes, timeline) {
  const pieces = episodes.map(episode => {
    const text = `${nameOf(episode)} · ${meanOf(episode)}`;
    const zoom = () => timeline.zoom(episode.start_s, episode.end_s);
    return button(text, zoom, {title: text, style: {"--tone": toneOf(episode)}});
  });
  return {
    element: h(".episodes", {role: "group", "aria-label": "Episodes"}, pieces),
    show([from, to]) {
      episodes.forEach(({start_s, end_s}, n) => {
        pieces[n].hidden = Math.min(end_s, to) - Math.max(start_s, from) < TOUCHING_S;
        pieces[n].style.left = percentOf((start_s - from) / (to - from));
        pieces[n].style.right = percentOf((to - end_s) / (to - from));
      });
    },
  };
}

export function showEpisodes(element, episodes, timeline) {
  // One episode is the whole session, whose figures stand above.
  element.hidden = episodes.length < 2;
  timeline.setStrip(element.hidden ? null : episodeStrip(episodes, timeline));
  const step = Math.min(timeline.length / 1000, 1);
  const rows = episodes.slice(0, MOST_LISTED).map(episode => [
    h("span.key", {style: {"--tone": toneOf(episode)}}, nameOf(episode)),
    button(
      elapsed(episode.start_s, step, timeline.length),
      () => timeline.zoom(episode.start_s, episode.end_s),
      {
        class: "link",
      },
    ),
    duration(episode.end_s - episode.start_s),
    meanOf(episode),
    either(episode, "sleep_current_a", "sleep_power_w"),
    cost(episode),
  ]);
  fill(
    element,
    h("h2", "Episodes"),
    h(".tall", table(["Episode", ">From", ">Lasts", ">Mean", ">Floor", ">Takes"], rows)),
    episodes.length > rows.length &&
      h("p.faint", `These are the first ${rows.length} of ${episodes.length}.`),
  );
}
