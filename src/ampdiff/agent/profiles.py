"""The help that a model is given, as data. None of it depends on a model's markup, wording or language."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ampdiff.core.errors import Status

#: Unless `[agent] small_model` says otherwise, a model with no more context than this is taken to be small.
SMALL_CONTEXT_TOKENS = 16_384


@dataclass(frozen=True, kw_only=True)
class Profile:
    """An empty sentence is never said."""

    #: Whether it is spared the options that few calls need, and has to name the meter that it means.
    plain_tools: bool = False
    #: Whether it sees the `data` of results.
    sees_data: bool = True
    #: Whether an empty or zero option of a tool that only reads counts as left out.
    fills_in_blanks: bool = False
    #: Whether a conversation has to open with a call.
    calls_first: bool = False
    one_call_a_step: bool = False
    #: Whether the first read that fails has to be followed by another call.
    corrects_call: bool = False
    #: By the status of the last call. These may hold `{request}`, and so may the next.
    after_result: Mapping[Status, str] = field(default_factory=dict)
    #: Sent back for a call that would give nothing new.
    done_already: str = ""
    #: Sent back for an answer none of whose figures came from a tool.
    not_measured: str = ""
    #: Sent back for an answer that names a `{tool}` which was not called.
    not_called: str = ""
    #: Said of the `{sessions}` that a request names, where a required call may not read a live meter.
    session_first: str = ""
    #: Sent back for an answer from live meters, where the request names `{sessions}` and none was read.
    not_from_session: str = ""


_SAY_WHAT_HAPPENED = "Request: {request}\nSay what happened, in the request's language."

CAPABLE = Profile()
SMALL = Profile(
    plain_tools=True,
    sees_data=False,
    # It writes every option that it is shown, with 0 or nothing for those that it does not mean.
    fills_in_blanks=True,
    # Left to choose, it answers from nothing.
    calls_first=True,
    # After its first call it guesses at results that it has not seen.
    one_call_a_step=True,
    # Left to choose, it passes the error on to the user.
    corrects_call=True,
    # A result pushes the request out of its sight.
    after_result={
        "ok": "Request: {request}\nIf you have the answer, give it in a sentence or two, in the request's language."
        " Quote the result's figures for just what was asked."
        " If a step of the request is left, call the tool for that step.",
        "error": "Request: {request}\nThe last call failed."
        " Correct it as its error says, or call a tool that fits better.",
        "unavailable": _SAY_WHAT_HAPPENED,
        "denied": _SAY_WHAT_HAPPENED,
    },
    done_already="That call is done already. Answer in a sentence or two: {request}",
    not_measured="No tool gave that figure. Call the tool that gives it.",
    not_called="You named {tool} but did not call it, so it did not run. Call it now.",
    # Left to choose, it reads a live meter and gives those figures as the session's.
    session_first="A live meter cannot tell of the saved session {sessions}. To look at it, pass its name to a tool.",
    not_from_session="You read a live meter, not the saved session {sessions}."
    " If the request is about that session, call a tool that takes it. If not, give your answer again.",
)


def profile_for(small_model: bool | None, context_tokens: int | None) -> Profile:
    if small_model is None:
        small_model = context_tokens is not None and context_tokens <= SMALL_CONTEXT_TOKENS
    return SMALL if small_model else CAPABLE
