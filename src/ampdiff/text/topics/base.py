"""Words what all answers may say."""

from collections.abc import Sequence

from ampdiff.answers.base import Line, Worded
from ampdiff.text.notes import ByReader, Reader, Sentence
from ampdiff.text.reply import words

SENTENCES: dict[str, Sentence] = {
    "text": "{text}",
    "error": ByReader(person="{message} {hint}", model="{message} {model_hint}"),
    "output_off": "{meter}'s output is off, so the target may be unpowered.",
    "output_unknown": "{meter}'s output state is unknown, so the target may be unpowered.",
    "firmware_unverified": "The firmware is unverified: ampdiff did not flash it.",
    "firmware_unproven": "This file system does not show that the commands took {firmware} from its own checkout."
    " Check that they do, and set `verify_checkout = false` under [device].",
    "firmware_outdated": "The firmware is unverified: ampdiff last flashed {firmware}, and HEAD has moved since.",
    "firmware_guessed": "The firmware is unverified: ampdiff did not flash it. The checkout was {firmware}.",
}


@words(Worded)
def _worded(answer: Worded, reader: Reader) -> Sequence[Line]:
    return answer.lines
