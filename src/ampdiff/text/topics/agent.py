"""Words how the agent's runs ended, and its transcripts."""

from collections.abc import Iterator

from ampdiff.answers.agent import Conclusion, TranscriptPage, Transcripts
from ampdiff.text.notes import Reader, Sentence
from ampdiff.text.reply import words

SENTENCES: dict[str, Sentence] = {
    "unsupported_figures": "No tool gave these figures of the answer: {figures:5}.",
    "sessions_unread": "The request names these saved sessions, which were not read: {sessions:5}. {read}",
    "read_live": "The model read these live meters: {meters:5}.",
    "read_saved": "The model read these sessions or files: {sessions:5}.",
    "read_anew": "The model made a new recording.",
    "taken_for_sessions": "No live meter was read, since these words also name saved sessions: {words:5}."
    " To ask about the present, name the meter.",
    "simulated_figures": "Figures come from a simulated meter.",
    "denied_calls": "Denied, and so not done: {tools}.",
    "price_unknown": "The price of {model} is unknown, so the budget assumed ${input_usd:g} for a million input tokens"
    " and ${output_usd:g} for output. Set price_per_million under [agent].",
    "tokens_estimated": "Token counts are estimates where the model reported none.",
    "transcript_unsaved": "The transcript could not be saved: {why}.",
}


@words(Conclusion)
def _conclusion(answer: Conclusion, reader: Reader) -> Iterator[str]:
    yield answer.answer
    if answer.stopped:
        yield answer.stopped.hint


@words(Transcripts)
def _transcripts(answer: Transcripts, reader: Reader) -> Iterator[str]:
    if not answer.transcripts:
        yield "There are no transcripts yet."
    for row in answer.transcripts:
        yield f"{row.transcript} ({row.stop_reason or 'unfinished'}): {row.question!r}"


@words(TranscriptPage)
def _page(answer: TranscriptPage, reader: Reader) -> Iterator[str]:
    yield f"Wrote {answer.path}."
