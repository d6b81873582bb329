// Talks to the server, and keeps the address bar in step with the page.

const STILL_WORKING = ["pending", "still_importing"];
/** The server answers within this, or says that it is still working. */
export const PATIENCE_MS = 3000;

class Refusal extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

function search(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map(each => [name, each]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

const address = (path, query) => [path].flat().map(encodeURIComponent).join("/") + search(query);

export const apiUrl = (path, query = {}) => `api/${address(path, query)}`;
export const link = (path, query = {}) => `#/${address(path, query)}`;

let shownHash;

/** Gives the path and the query of the page to show, which `remember` then speaks for. */
export function arrive() {
  shownHash = location.hash;
  return shownHash.slice(2).split("?");
}

/** Makes the address one that can be shared, without adding to the history. */
export function remember(path, query) {
  // A link was followed a moment ago, and its page is about to be shown.
  if (location.hash !== shownHash) return;
  history.replaceState(null, "", link(path, query));
  shownHash = location.hash;
}

/** A server that is suspended, or cut off, leaves a request open for ever. Slow work does too, so ask it apart. */
async function checkServer() {
  try {
    await fetch(apiUrl("project"), {signal: AbortSignal.timeout(PATIENCE_MS)});
    showOffline(false);
  } catch {
    if (openRequests > 0) showOffline(true);
  }
}

let openRequests = 0;

async function request(url, options) {
  const watchdog = setInterval(checkServer, PATIENCE_MS);
  let reply;
  let text;
  openRequests++;
  try {
    reply = await fetch(url, options);
    text = await reply.text();
  } catch (error) {
    if (error.name === "AbortError") throw error;
    showOffline(true);
    throw new Refusal("The server does not answer. Is `ampdiff dashboard` still running?", "offline");
  } finally {
    openRequests--;
    clearInterval(watchdog);
  }
  showOffline(false);
  if (reply.status === 401) location.reload();
  if (!reply.headers.get("content-type")?.includes("json")) throw new Refusal(text, "http");
  const envelope = JSON.parse(text);
  if (envelope.status !== "ok") throw new Refusal(envelope.summary, envelope.error.code);
  return {...envelope.data, summary: envelope.summary};
}

function showOffline(offline) {
  document.getElementById("offline").hidden = !offline;
  document.body.classList.toggle("offline", offline);
}

export const post = (path, body, options) =>
  request(apiUrl(path), {method: "POST", body: JSON.stringify(body), ...options});

export const upload = (path, file, signal) =>
  request(apiUrl(path, {name: file.name}), {method: "POST", body: file, signal});

/** Asks again for as long as the server is away, or is still analysing. */
export async function get(path, query, signal) {
  for (;;) {
    try {
      return await request(apiUrl(path, query), {signal});
    } catch (error) {
      if (![...STILL_WORKING, "offline"].includes(error.code)) throw error;
      await pause(1000, signal);
    }
  }
}

/** Also waits while the tab is hidden. Throws once the page has been left. */
export async function pause(milliseconds, signal) {
  do await new Promise(resolve => setTimeout(resolve, milliseconds));
  while (document.hidden && !signal?.aborted);
  signal?.throwIfAborted();
}

/** Wraps `work` so that one call runs at a time, and calls made meanwhile become one more. */
export function oneAtATime(work) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}
