"""Words what a project asks to be trusted with."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from ampdiff.answers.trust import GrantRow, Trust
from ampdiff.core.grants import Grant
from ampdiff.text.notes import Reader, Sentence
from ampdiff.text.reply import words

SENTENCES: dict[str, Sentence] = {
    "not_yet_trusted": "This project is not trusted, so the host will ask, or be refused. Run `ampdiff trust`.",
    "busy_though_untrusted": "{meter} is logging or powering a target, and goes on with the settings that it has."
    " `ampdiff release` ends that.",
}


def _listing(grants: Iterable[Grant | GrantRow]) -> Iterator[str]:
    """Values are whole and escaped, so that a file can neither hide a part nor forge a line."""
    for grant in grants:
        yield f"  {grant.table} {grant.effect}:"
        yield from (f"    {key} = {json.dumps(value)}" for key, value in grant.keys.items())


def trust_question(config_path: Path, grants: Iterable[Grant]) -> str:
    return "\n".join([f"{config_path} asks for your trust:", *_listing(grants), "Trust it?"])


@words(Trust)
def _trust(answer: Trust, reader: Reader) -> Iterator[str]:
    if not answer.grants:
        yield f"Nothing in {answer.project} needs trust."
    elif answer.revoked:
        yield f"{answer.project} is no longer trusted."
    else:
        yield f"{answer.project} is trusted, until these keys change:"
        yield from _listing(answer.grants)
