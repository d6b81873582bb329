"""The agent's answers and transcripts."""

from typing import Annotated

from ampdiff.answers.base import Answer, Record, Unlisted
from ampdiff.core.errors import AmpdiffError


class TokenUsage(Record):
    """What the requests to the model used."""

    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost_usd: Annotated[float | None, "Null where the price is unknown"]


class Conclusion(Answer):
    """How one question went."""

    answer: Annotated[str, "The model's; or why a guard ended the run, and what was learned"]
    stop_reason: str
    steps: int
    usage: TokenUsage
    transcript: str
    running: Annotated[tuple[str, ...], "The sessions and jobs that go on"]
    stopped: Unlisted[AmpdiffError | None]

    @property
    def failure(self) -> AmpdiffError | None:
        return self.stopped


class TranscriptRow(Record):
    """One saved conversation."""

    transcript: str
    started_at: str
    question: Annotated[str, "The start of the first"]
    model: str
    stop_reason: str | None
    steps: int


class Transcripts(Answer):
    """A damaged one does not hide the rest."""

    transcripts: Annotated[tuple[TranscriptRow, ...], "Newest first"]


class TranscriptPage(Answer):
    """The page is written."""

    transcript: str
    path: str
