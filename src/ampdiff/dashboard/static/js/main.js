// Shows the page that the address names, and holds what all pages share: the theme, and dropping a file.

import {arrive, get, link} from "./api.js";
import {empty, fill, h, loading, problem} from "./dom.js";
import {words} from "./format.js";
import {importFile} from "./importing.js";
import commits from "./pages/commits.js";
import compare from "./pages/compare.js";
import jobs from "./pages/jobs.js";
import live from "./pages/live.js";
import session from "./pages/session.js";
import sessions from "./pages/sessions.js";
import trend from "./pages/trend.js";
import transcripts from "./pages/transcripts.js";

/** Each is called with its element and {id, query, signal, reload}. The signal aborts when the page is left. */
const PAGES = new Map(
  Object.entries({
    live,
    compare,
    commits,
    trend,
    jobs,
    transcripts,
    sessions: (root, route) => (route.id ? session : sessions)(root, route),
  }),
);
const THEMES = ["auto", "light", "dark"];

let leaving = new AbortController();

async function showPage() {
  leaving.abort();
  leaving = new AbortController();
  const {signal} = leaving;
  const [path, query] = arrive();
  const [name, id] = (path || "live").split("/");
  const root = h(".page", loading("Loading…"));
  fill(document.querySelector("main"), root);
  document.title = `${PAGES.has(name) ? words(name) : "Not found"} · ampdiff`;
  for (const tab of document.querySelectorAll("nav a"))
    tab.ariaCurrent = tab.hash === `#/${name}` ? "page" : null;
  try {
    if (!PAGES.has(name))
      fill(root, empty("There is no such page", h("a", {href: link("live")}, "Go to the meters")));
    else
      await PAGES.get(name)(root, {
        id: id && decodeURIComponent(id),
        query: new URLSearchParams(query),
        signal,
        reload: showPage,
      });
  } catch (error) {
    if (!signal.aborted) fill(root, problem(error));
  }
}

function setUpTheme() {
  const toggle = document.getElementById("theme");
  const redraw = () => dispatchEvent(new Event("themechange"));
  const apply = theme => {
    localStorage.theme = document.documentElement.dataset.theme = theme;
    toggle.textContent = `Theme: ${theme}`;
    redraw();
  };
  toggle.onclick = () => apply(THEMES[(THEMES.indexOf(localStorage.theme) + 1) % THEMES.length]);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  apply(THEMES.includes(localStorage.theme) ? localStorage.theme : "auto");
}

function setUpDropping() {
  const cover = document.getElementById("drop");
  addEventListener("dragover", event => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    cover.hidden = false;
  });
  cover.addEventListener("dragleave", () => (cover.hidden = true));
  addEventListener("drop", async event => {
    cover.hidden = true;
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    // The browser takes these away once the event has been handled.
    const dropped = [...event.dataTransfer.items]
      .filter(item => item.kind === "file")
      .map(item => [item.getAsFile(), item.webkitGetAsEntry()?.isDirectory]);
    for (const [file, isFolder] of dropped) await importFile(file, isFolder);
  });
}

addEventListener("hashchange", () => {
  document.querySelector("main").focus({preventScroll: true});
  scrollTo(0, 0);
  showPage();
});
// Leaving a page cuts its requests short.
addEventListener(
  "unhandledrejection",
  event => event.reason?.name === "AbortError" && event.preventDefault(),
);
setUpTheme();
setUpDropping();
showPage();
const project = await get("project");
Object.assign(document.getElementById("project"), {
  textContent: project.name,
  title: `ampdiff ${project.version}`,
});
