// The Live page's buttons that start, mark and stop a session, and what became of each.

import {get, link, post} from "./api.js";
import {badge, button, fill, fillIfChanged, h, problem, warnings} from "./dom.js";
import {duration, elapsed} from "./format.js";

/** From here on, a time is written as minutes and seconds. */
const CLOCK_FORM_S = 100;

const field = (selector, name, label, placeholder, more) =>
  h(selector, {name, placeholder, "aria-label": label, ...more});

function timeLogged({duration_s, planned_s, waits_for}) {
  if (waits_for) return `waits for ${waits_for}`;
  const logged = elapsed(duration_s, 1, Math.max(duration_s, CLOCK_FORM_S));
  return planned_s ? `${logged} of ${duration(planned_s)}` : logged;
}

function ending({session, label, state, duration_s}) {
  return h(
    "p.row",
    state === "complete" ? badge("Finished", "better") : badge("Interrupted", "bad"),
    h("a.label", {href: link(["sessions", session])}, label),
    h("span.faint", `after ${duration(duration_s)}`),
  );
}

/** The forms stay in place while `show` is called, so that typing is never disturbed. */
export class LoggingControls {
  constructor(signal) {
    this.signal = signal;
    /** The sessions that were seen recording or were started here, until their end has been reported. */
    this.followed = new Set();
    this.timers = new Map();
    this.said = h(".stack");
    this.ended = h(".stack");
    this.outcome = h(".stack", {role: "status"}, this.said, this.ended);
    this.running = h(".row");
    this.start = this.#form(
      "start",
      field("input", "name", "Session name", "Name (optional)", {maxlength: 100}),
      field("input.short", "duration", "Duration", "For: 30s, 8h"),
      h("button.primary", "Start logging"),
    );
    this.mark = this.#form(
      "mark",
      field("input", "label", "Marker label", "What happens now", {required: true, maxlength: 200}),
      h("button", "Mark"),
    );
    this.mark.hidden = true;
    this.forms = [this.start, this.mark, this.running];
  }

  async show(recording, canStart) {
    const ids = recording.map(({session}) => session);
    this.start.hidden = ids.length > 0 || !canStart;
    this.mark.hidden = !ids.length;
    fillIfChanged(this.running, ids, () => recording.map(each => this.#entry(each)));
    for (const each of recording) {
      this.followed.add(each.session);
      fill(this.timers.get(each.session), timeLogged(each));
    }
    for (const id of [...this.followed].filter(each => !ids.includes(each))) await this.#reportEnd(id);
  }

  async #reportEnd(id) {
    const session = await get(["sessions", id], {}, this.signal).catch(error => ({error}));
    // Its recorder may not have listed it yet.
    if (session.state === "recording") return;
    this.followed.delete(id);
    fill(this.said);
    this.ended.prepend(session.error ? problem(session.error) : ending(session));
  }

  #entry({session, label}) {
    const href = link(["sessions", session]);
    const stop = async event => {
      if (await this.#send("stop", {session}, event.target)) location.hash = href;
    };
    this.timers.set(session, h("span.figure"));
    return [
      badge("recording", "recording"),
      h("a.label", {href}, label),
      this.timers.get(session),
      button("Stop", stop),
    ];
  }

  #form(action, ...fields) {
    const onsubmit = async event => {
      event.preventDefault();
      const body = Object.fromEntries([...new FormData(form)].filter(([, text]) => text.trim()));
      const answer = await this.#send(action, body, form.querySelector("button"));
      if (!answer) return;
      form.reset();
      // A short session may be over before the page next looks.
      this.followed.add(answer.session);
      if (action === "start") fill(this.ended);
    };
    const form = h("form.row", {onsubmit}, fields);
    return form;
  }

  /** Gives the answer, or null where there is only a problem to show. */
  async #send(action, body, control) {
    control.disabled = true;
    try {
      const answer = await post(action, body);
      fill(this.said, h("p.faint", answer.summary), warnings(answer.warnings));
      return answer;
    } catch (error) {
      fill(this.said, problem(error));
      return null;
    } finally {
      control.disabled = false;
    }
  }
}
