// Renaming and deleting sessions, from their list or from one's own page.

import {post} from "./api.js";
import {fill, h, modal, problem} from "./dom.js";
import {counted} from "./format.js";

/** A dialog whose form runs `action`. It stays open, with the reason, if that is refused. */
function ask(title, body, action, then) {
  const refusal = h("div");
  const onsubmit = async event => {
    event.preventDefault();
    try {
      await action();
    } catch (error) {
      return fill(refusal, problem(error));
    }
    dialog.close();
    then();
  };
  const dialog = modal(title, h("form.stack", {onsubmit}, body, refusal));
}

export function renameSession({session, label}, then) {
  const name = h("input", {value: label, required: true, maxlength: 100, autofocus: true});
  const body = [h("label", "New name", name), h("button.primary", "Rename")];
  ask(`Rename ${label}`, body, () => post("rename", {session, name: name.value.trim()}), then);
  name.select();
}

/** `sessions` holds {session, label}, and may have `facts`. */
export function deleteSessions(sessions, then) {
  const listed = sessions.map(({label, facts}) => h("li.label", label, " ", h("span.faint", facts)));
  const body = [
    h("ul.choices", listed),
    h("p", "The samples are deleted too. This cannot be undone."),
    h("button.primary.danger", "Delete for good"),
  ];
  const ids = sessions.map(({session}) => session);
  ask(`Delete ${counted(ids.length, "session")}`, body, () => post("delete", {session: ids}), then);
}
