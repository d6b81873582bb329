"""The record of a conversation. It is the loop's only state, so a saved one can be resumed."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter

from ampdiff.answers.agent import TranscriptRow, Transcripts
from ampdiff.core.errors import InputError, Status
from ampdiff.core.files import write_atomically
from ampdiff.core.units import iso_time
from ampdiff.project.project import Project
from ampdiff.store.sessions import new_id
from ampdiff.system.files import read_replaceable

FORMAT_VERSION = 1
_LARGEST_BYTES = 100_000_000
_UNFINISHED = "The run ended before this call returned. It may or may not have taken effect."

StopReason = Literal[
    "answered", "max_steps", "circuit_breaker", "budget", "timeout", "model_error", "interrupted"
]


class Stop(Exception):
    """A guard ends the run."""

    def __init__(self, reason: StopReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Usage:
    """What requests to a model used."""

    #: Cached tokens included.
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    #: None where the model's price is unknown.
    cost_usd: float | None = 0.0
    #: Whether some counts are estimates, since the server reported none.
    estimated: bool = False

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd,
            self.estimated or other.estimated,
        )

    def __str__(self) -> str:
        cached = f" ({self.cached_tokens:,} cached)" if self.cached_tokens else ""
        cost = "cost unknown" if self.cost_usd is None else f"${self.cost_usd:.4f}"
        counts = f"{self.input_tokens:,} tokens in{cached}, {self.output_tokens:,} out, {cost}"
        return f"about {counts}" if self.estimated else counts


@dataclass(frozen=True)
class Event:
    """Something that happens during a run."""

    #: `text` and `reasoning` are pieces of the model's reply as it streams. `guard` is the loop stepping in.
    kind: Literal["text", "reasoning", "call", "result", "waiting", "guard"]
    text: str


@dataclass
class Call:
    id: str
    tool: str
    #: The model's own text, where that is no JSON object.
    arguments: dict[str, Any] | str
    #: None until it returns.
    status: Status | None = None
    #: What the model is given, and the sentence that later replaces it.
    result: str = _UNFINISHED
    brief: str = _UNFINISHED
    duration_s: float = 0.0
    #: Whether the same call had the same result earlier in the run.
    repeat: bool = False
    #: The name of a PNG file beside the transcript.
    picture: str | None = None
    #: Whether its figures come from a simulated meter.
    simulated: bool = False

    def __str__(self) -> str:
        if isinstance(self.arguments, str):
            return f"{self.tool}({self.arguments})"
        given = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in self.arguments.items())
        return f"{self.tool}({', '.join(given)})"


@dataclass
class Step:
    """One reply of the model, and the calls that it made."""

    started_at: float = field(default_factory=time.time)
    duration_s: float = 0.0
    reasoning: str = ""
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    usage: Usage = Usage()
    guards: list[str] = field(default_factory=list)
    #: What the loop told the model about a reply that it could not use.
    feedback: str = ""
    #: How much of it later requests carry.
    shown: Literal["whole", "brief", "hidden"] = "whole"
    #: The reply in the model library's form, with the signed reasoning that providers want back.
    native: Any = None

    def result_of(self, call: Call) -> str:
        return call.result if self.shown == "whole" else call.brief


@dataclass
class Turn:
    """One question, and the run that answered it."""

    question: str
    model: str
    #: What the model was told of the bench, before the question.
    preface: str = ""
    steps: list[Step] = field(default_factory=list)
    answer: str = ""
    #: None while it runs, or if its process was killed.
    stop_reason: StopReason | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def calls(self) -> list[Call]:
        return [call for step in self.steps for call in step.calls]

    @property
    def usage(self) -> Usage:
        return sum((step.usage for step in self.steps), Usage())


@dataclass
class Transcript:
    path: Path
    started_at: float = field(default_factory=time.time)
    turns: list[Turn] = field(default_factory=list)
    #: Why the last save failed. A full disk must not cost the user an answer that is paid for.
    unsaved: str | None = None

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def sources(self) -> list[str]:
        """All that a figure in an answer may come from."""
        return [
            text for turn in self.turns for text in (turn.question, *(call.result for call in turn.calls))
        ]

    def keep_picture(self, call: Call, png: bytes) -> Path:
        call.picture = f"{self.id}-{sum(bool(c.picture) for turn in self.turns for c in turn.calls) + 1}.png"
        write_atomically(path := self.path.with_name(call.picture), png)
        return path

    def save(self) -> None:
        stored = {
            "format": FORMAT_VERSION,
            "started_at": self.started_at,
            "turns": [*map(asdict, self.turns)],
        }
        try:
            write_atomically(self.path, json.dumps(stored, ensure_ascii=False).encode(errors="replace"))
            self.unsaved = None
        except OSError as error:
            self.unsaved = error.strerror or str(error)


def _folder(project: Project) -> Path:
    return project.data_folder / "transcripts"


def new_transcript(project: Project) -> Transcript:
    project.make_data_folder()
    return Transcript(_folder(project) / f"{new_id()}.json")


def _saved(project: Project) -> list[Path]:
    """The one that was written last comes first."""
    return sorted(_folder(project).glob("*.json"), key=lambda path: path.stat().st_mtime_ns, reverse=True)


def load_transcript(path: Path) -> Transcript:
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise ValueError("larger than 100 MB")
        stored = json.loads(read_replaceable(path))
        if stored["format"] > FORMAT_VERSION:
            raise InputError(
                f"{path} was written by a newer ampdiff.", hint="Upgrade ampdiff.", code="newer_format"
            )
        return TypeAdapter(Transcript).validate_python(stored | {"path": path, "turns": stored["turns"]})
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        hint = "`ampdiff transcript --list` shows those that can be read."
        raise InputError(f"{path} is not a transcript, or is damaged.", hint=hint) from error


def find_transcript(project: Project, reference: str) -> Transcript:
    """By id, as `last`, or by its file's path. Only for a person's word: a path is not confined."""
    if reference == "last" and (saved := _saved(project)):
        return load_transcript(saved[0])
    if (path := Path(reference).expanduser()).is_file():
        return load_transcript(path.resolve())
    return saved_transcript(project, reference)


def saved_transcript(project: Project, transcript_id: str) -> Transcript:
    """By id alone."""
    for path in _saved(project):
        if path.stem == transcript_id:
            return load_transcript(path)
    hint = "`ampdiff transcript --list` shows the saved ones; `ask` and `chat` save them."
    raise InputError(f"There is no transcript {transcript_id[:200]!r}.", hint=hint, code="unknown_transcript")


def list_transcripts(project: Project, limit: int) -> Transcripts:
    rows = []
    for path in _saved(project)[:limit]:
        with suppress(InputError, OSError, IndexError):
            transcript = load_transcript(path)
            row = TranscriptRow(
                transcript=transcript.id,
                started_at=iso_time(transcript.started_at),
                question=transcript.turns[0].question[:200],
                model=transcript.turns[-1].model,
                stop_reason=transcript.turns[-1].stop_reason,
                steps=sum(len(turn.steps) for turn in transcript.turns),
            )
            rows.append(row)
    return Transcripts(transcripts=tuple(rows))
