// Sends a file to be imported, and asks for whatever the file does not say.

import {get, link, oneAtATime, post, upload} from "./api.js";
import {announce, fill, h, loading, modal, problem} from "./dom.js";
import {si} from "./format.js";
import {ImportForm} from "./import-form.js";

/** A browser reports each of these as a broken connection, so they are found out first. */
async function checkSendable(file, isFolder, signal) {
  if (isFolder) throw new Error("That is a folder. Drop the captures inside it: several at once are fine.");
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw new Error("The browser cannot read that. Check that it is a file, and that you may open it.");
  }
  const {most_upload_bytes} = await get("project", {}, signal);
  if (file.size > most_upload_bytes) {
    throw new Error(
      `The page takes files of up to ${si(most_upload_bytes, "B", 2)}. Use \`ampdiff import\`.`,
    );
  }
}

class Import {
  constructor(file) {
    this.file = file;
    this.state = h("div", {"aria-live": "polite"});
    this.form = new ImportForm(file.name, {
      onchange: oneAtATime(() => this.#attempt(() => this.#try())),
      onsubmit: () => this.#attempt(() => this.#keep()),
    });
    this.dialog = modal(`Import ${file.name}`, this.form.element, this.state);
    this.dialog.classList.add("wide");
    this.sending = new AbortController();
    this.isKeeping = false;
    this.isBusy = true;
    this.closed = new Promise(resolve => this.dialog.addEventListener("close", resolve));
    this.closed.then(() => this.#giveUp());
    addEventListener("pagehide", () => this.#giveUp(), {signal: this.sending.signal});
  }

  async start(isFolder) {
    await this.#attempt(async () => {
      const {signal} = this.sending;
      fill(this.state, loading("Sending…"));
      await checkSendable(this.file, isFolder, signal);
      this.id = (await upload("uploads", this.file, signal)).upload;
      fill(this.state, loading("Reading…"));
      const {found} = await this.#try();
      if (found && !found.lacks_voltage) await this.#keep();
    });
    this.isBusy = false;
  }

  async #attempt(step) {
    try {
      await step();
    } catch (error) {
      if (this.dialog.open) fill(this.state, problem(error));
    }
  }

  async #try() {
    const trial = await post(["uploads", this.id, "try"], this.form.fields);
    if (this.isKeeping) return trial;
    this.form.show(trial);
    fill(this.state);
    return trial;
  }

  async #keep() {
    if (!this.dialog.open) return;
    this.isKeeping = true;
    this.form.element.hidden = true;
    fill(this.state, loading("Importing… Close this to cancel."));
    try {
      const {session} = await post(["uploads", this.id, "import"], this.form.fields);
      this.#finish(link(["sessions", session]));
    } catch (error) {
      if (!this.dialog.open) return this.#reportCancelled();
      this.isKeeping = false;
      // A large file may hold a question further down than a trial reads.
      this.form.askAll();
      throw error;
    }
  }

  #finish(href) {
    if (!this.dialog.open) {
      return announce(
        `${this.file.name} was imported before it could be cancelled. `,
        h("a", {href}, "See it"),
      );
    }
    location.hash = href;
    this.dialog.close();
  }

  #reportCancelled() {
    announce(`${this.file.name}: The import was cancelled. Nothing was kept.`);
  }

  #giveUp() {
    this.sending.abort();
    // The server clears away later what it is not told of.
    if (this.id) post(["uploads", this.id, "discard"], {}, {keepalive: true}).catch(() => null);
    // Once it is being kept, only the server's answer tells whether this came in time.
    if (this.isBusy && !this.isKeeping) this.#reportCancelled();
  }
}

/** Resolves once the file is imported, or given up. */
export function importFile(file, isFolder = false) {
  const importing = new Import(file);
  importing.start(isFolder);
  return importing.closed;
}
