"""The help that a model is given, as data. A small one loses sight of the instructions, and gives up early."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ampdiff.core.errors import Status

#: Unless `[agent] small_model` says otherwise, a model with no more context than this is taken to be small.
SMALL_CONTEXT_TOKENS = 16_384


@dataclass(frozen=True)
class Language:
    """A language that a small model drifts out of, since the results are in English."""

    #: Matches one of its words, and one of a language that shares its script.
    word: re.Pattern[str]
    foreign_word: re.Pattern[str]
    #: Stands for `{language}` in a profile's sentences.
    reminder: str
    #: Sent back for an answer in another language.
    translate: str

    def is_that_of(self, text: str) -> bool:
        """English that only names a session in it does not count."""
        return len(self.word.findall(text)) > len(
            re.findall("[A-Za-z]+", text)
        ) and not self.foreign_word.search(text)


@dataclass(frozen=True, kw_only=True)
class Profile:
    """An empty sentence is never said."""

    #: Whether it sees the options that few calls need, and the `data` of results.
    sees_rare_options: bool = True
    sees_data: bool = True
    one_call_a_step: bool = False
    after_question: str = ""
    #: By the status of the last call. These may hold `{request}` and `{language}`, and so may the next.
    after_result: Mapping[Status, str] = field(default_factory=dict)
    #: Sent back for a call that would give nothing new.
    done_already: str = ""
    #: Sent back for an answer none of whose figures came from a tool.
    not_measured: str = ""
    #: Sent back for a reply in which `announces_call` finds the name of a `{tool}` that was not called.
    not_called: str = "You only described the call to {tool}, so it did not run. Make that tool call now."
    announces_call: re.Pattern[str] = re.compile(
        r"""(?:"name": ?"|\b(?:I will|I'll|I need to|[Ll]et me|[Ll]et's)(?: \w+)? (?:call|use) (?:the )?`?)(\w+)"""
    )
    languages: tuple[Language, ...] = ()


CAPABLE = Profile()
SMALL = Profile(
    sees_rare_options=False,
    sees_data=False,
    # After its first call it guesses at results that it has not seen, or repeats itself.
    one_call_a_step=True,
    # Most small models mark a call with this tag. From one that does not, the adapter takes it all the same.
    after_question="\n\n(Begin your reply with <tool_call>.)",
    after_result={
        "ok": "Request: {request}\nGive the answer{language} if you have it."
        " If a step of the request is left, do that step with a different <tool_call>.",
        "error": "Request: {request}\nThe last call failed. Correct it with <tool_call>.",
        "unavailable": "Request: {request}\nSay what happened{language}.",
        "denied": "Request: {request}\nSay what happened{language}.",
    },
    done_already="That call is done already. Answer in one or two sentences{language}: {request}",
    not_measured="No tool gave that figure. Get it with <tool_call>.",
    languages=(
        Language(
            re.compile("[\u4e00-\u9fff]"),
            re.compile("[\u3040-\u30ff]"),
            " (用中文)",
            "请把你的回答翻译成中文。",
        ),
    ),
)


def profile_for(small_model: bool | None, context_tokens: int | None) -> Profile:
    if small_model is None:
        small_model = context_tokens is not None and context_tokens <= SMALL_CONTEXT_TOKENS
    return SMALL if small_model else CAPABLE
