"""What the model is shown of each result and of the conversation, and how that shrinks."""

import json
import textwrap
from typing import Any

from ampdiff.agent.model import estimate_tokens
from ampdiff.agent.transcript import Step, Turn
from ampdiff.answers.sessions import Sessions
from ampdiff.operations.envelope import Envelope

#: Results stay whole until together they pass the first size, which a short run never does, and from then on the
#: second. All but the newest shrink at once and never change again, so that providers' caches hold up to them.
_FIRST_WHOLE_TOKENS = 3000
_LATER_WHOLE_TOKENS = 1500
_KEPT_STEPS = 2
_LONGEST_RESULT = 16_000
_BRIEF_CHARACTERS = 160
_IDS = ("session", "job", "state", "verdict", "cause", "commit", "first_bad_commit")
_MOST_IDS = 6
_ENDED = ("complete", "done")


def _with_job_result(data: dict[str, Any]) -> dict[str, Any]:
    result = data.get("result")
    return (result if isinstance(result, dict) else {}) | data


def _ids(data: dict[str, Any]) -> dict[str, Any]:
    merged = _with_job_result(data)
    return {key: merged[key] for key in _IDS if isinstance(merged.get(key), str | int)}


def whole(envelope: Envelope, *, with_data: bool) -> str:
    """Give the envelope as JSON. Without data it keeps the ids and the warnings: the summary has the figures."""
    warnings = envelope.data.get("warnings")
    data = {key: value for key, value in envelope.data.items() if key != "warnings"}
    # The summary of a tool that returns a dict is that dict.
    if not with_data or envelope.summary == json.dumps(data, ensure_ascii=False):
        data = _ids(data)
    data |= {"warnings": warnings} if warnings else {}
    shown: dict[str, Any] = {"status": envelope.status, "summary": envelope.summary}
    shown |= {"data": data} if data else {}
    if envelope.error and with_data:
        shown["error"] = {"code": envelope.error["code"]}
    if len(text := _dump(shown)) <= _LONGEST_RESULT:
        return text
    summary = f"{envelope.summary[:_LONGEST_RESULT]}\n(This result was too long, so a part is left out.)"
    return _dump({"status": envelope.status, "summary": summary})


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def brief(envelope: Envelope) -> str:
    """Give a result's key figures and ids, and whether it had caveats."""
    gist = " ".join(envelope.reply.gist[:_LONGEST_RESULT].split())
    if len(gist) > _BRIEF_CHARACTERS:
        gist = textwrap.wrap(gist, _BRIEF_CHARACTERS, max_lines=2, break_on_hyphens=False)[0] + " …"
    listed = envelope.answer.sessions[:_MOST_IDS] if isinstance(envelope.answer, Sessions) else ()
    extras = {row.session: row.session for row in listed}
    extras |= {str(value)[:100]: f"{key} {str(value)[:100]}" for key, value in _ids(envelope.data).items()}
    kept = [text for word, text in extras.items() if word.lower() not in gist.lower() and word not in _ENDED]
    # These go wherever their figure goes.
    kept += envelope.reply.labels
    if envelope.reply.caveats:
        kept.append("had warnings")
    status = "" if envelope.status == "ok" else f"{envelope.status}: "
    return status + gist + (f" [{', '.join(kept)}]" if kept else "")


def history(turns: list[Turn]) -> list[str | Step]:
    entries: list[str | Step] = []
    for turn in turns:
        steps = [step for step in turn.steps if step.shown != "hidden"]
        if steps or turn is turns[0] or turn is turns[-1]:
            question = f"{turn.preface}\n\nRequest: {turn.question}" if turn.preface else turn.question
            entries += [question, *steps]
    return entries


def _whole_steps(turns: list[Turn]) -> list[Step]:
    return [step for turn in turns for step in turn.steps if step.calls and step.shown == "whole"]


def compact(turns: list[Turn]) -> int:
    """Shrink old results, if it is time to. Returns how many."""
    steps = _whole_steps(turns)
    has_begun = any(step.shown == "brief" for step in turns[-1].steps)
    size = estimate_tokens(*(call.result for step in steps for call in step.calls))
    if size <= (_LATER_WHOLE_TOKENS if has_begun else _FIRST_WHOLE_TOKENS):
        return 0
    for step in steps[:-_KEPT_STEPS]:
        step.shown = "brief"
    return sum(len(step.calls) for step in steps[:-_KEPT_STEPS])


def squeeze(turns: list[Turn]) -> str | None:
    """For a conversation that does not fit: give up what is least missed. Says what, or None if nothing is left."""
    steps = _whole_steps(turns)
    earlier = [step for turn in turns[:-1] for step in turn.steps if step.shown != "hidden"]
    if older := steps[:-1]:
        for step in older:
            step.shown = "brief"
        return "all results but the newest were shortened"
    if earlier:
        for step in earlier[: (len(earlier) + 1) // 2]:
            step.shown = "hidden"
        return "the oldest steps of earlier questions were left out"
    if steps:
        steps[0].shown = "brief"
        return "the newest results were shortened too"
    return None
