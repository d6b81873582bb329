"""Words the meters' states, readings and supplies."""

from collections.abc import Iterator

from ampdiff.answers.base import Line
from ampdiff.answers.meters import LastHour, Meters, ReadingRow, Readings, Release, Supply, Total
from ampdiff.core.units import format_duration, format_si, some_of
from ampdiff.text.notes import ByReader, Minor, Reader, Sentence, labelled, say, with_facts
from ampdiff.text.reply import Detail, words

#: Rails whose share of the total is named.
_NAMED_SHARES = 8
#: A share below this is more than the meters' disagreement.
_IMPOSSIBLE_SHARE = -0.05

SENTENCES: dict[str, Sentence] = {
    # How far one reading can be trusted.
    "recent_load": "Mean {mean} and peak {peak} over the last {seen_s:duration}.",
    "stepped": "It stepped from {before} about {age_s:duration} ago.",
    "noise_unknown": "Its noise is not known yet: that takes three different replies.",
    "noise_threshold": "Changes under {threshold:2} are noise.",
    "no_noise": "It shows no noise over the last {seen_s:duration}.",
    # Caveats, which follow a meter's name.
    "stale_value": "the value is stale, of unknown age ({reason}).",
    "last_reported": "it last reported {age_s:duration} ago.",
    "reply_stuck": "its reply, timestamp included, has not changed for {stuck_s:duration}: the value may be stale.",
    "replies_repeat": "its last replies were identical, so it may refresh more slowly than it is asked.",
    "bursty_load": ByReader(
        person="bursty load, so one reading is neither its average nor its sleep current."
        " Use `ampdiff read --window 10s`.",
        model="bursty load, so one reading is neither its average nor its sleep current. Use read_power_stats.",
    ),
    "watched_briefly": Minor("watched for only {seen_s:duration}, so a rarer wake may not have shown yet."),
    "keeps_old_settings": "it is busy, so it keeps its earlier settings until `ampdiff release`.",
    # Other caveats.
    "ask_again": "Ask again in {wait_s:duration} for the whole window.",
    "change_in_window": "A {kind} change ({label}) lies inside this window, so the figures mix before and after.",
    "cannot_limit_current": "{meter} cannot limit current, so max_current_a does not protect the target.",
    "stays_powered": "The target stays powered until the output is switched off, or `ampdiff release`.",
    "still_in_use": "{meter} is still in use.",
}


@words(Meters, details={"meters": Detail("meters", spare_keys=("description",))})
def _meters(answer: Meters, reader: Reader) -> Iterator[Line | str]:
    if not answer.meters:
        yield "No meter is configured. Saved files can be analyzed; `ampdiff init` sets up a meter."
    for meter in answer.meters:
        facts = [meter.driver, "simulated", meter.state] if meter.simulated else [meter.driver, meter.state]
        if meter.output:
            facts.append(f"output {meter.output}")
        if meter.fed_by:
            facts.append(f"fed by {meter.fed_by}")
        name = with_facts(meter.name, facts)
        yield Line(f"{name}: {meter.description}" if meter.description else name, "meters")


# A model gets these by reading one meter.
_SPARE_READING_KEYS = ("time", "energy_j", "energy_since", "noise_a")


@words(Readings, separator=" ", details={"readings": Detail("readings", spare_keys=_SPARE_READING_KEYS)})
def _readings(answer: Readings, reader: Reader) -> Iterator[Line | str]:
    if answer.unavailable:
        yield f"No reading from {', '.join(answer.unavailable)}."
    yield from (Line(_reading(reading), "readings") for reading in answer.readings)
    if answer.total:
        yield from (Line(text, "total") for text in _total(answer, answer.total, reader))
    yield from (say(row.summary) for row in answer.budgets or ())


def _reading(reading: ReadingRow) -> str:
    name = labelled(reading.meter, reading.simulated)
    if reading.missing:
        return f"{name}: no value ({reading.missing})."

    def shown(value: float, unit: str) -> str:
        return format_si(value, unit, noise=reading.noise_share * abs(value))

    levels = [] if reading.current_a is None else [shown(reading.current_a, "A")]
    if reading.voltage_v is not None:
        volts = format_si(reading.voltage_v, "V", digits=3)
        levels.append(f"{volts} (assumed)" if reading.voltage_assumed else volts)
    figures = [" at ".join(levels)] if levels else []
    if reading.power_w is not None:
        figures.append(shown(reading.power_w, "W"))
    values = ", ".join(figures) or "no value"
    sentence = f"{name}: stale value, {values}." if reading.stale else f"{name}: {values}."
    return " ".join([sentence, *map(say, reading.remarks)])


def _total(answer: Readings, total: Total, reader: Reader) -> Iterator[str]:
    if any(reading.power_w is None for reading in answer.readings):
        yield "Shares need each meter's power: set voltage_v where a meter measures none."
        return
    shares = [(reading.share, reading) for reading in answer.readings if isinstance(reading.share, float)]
    shares.sort(key=lambda pair: -pair[0])
    parts = [
        f"{reading.meter} itself {share:.0%}" if reading.feeds_others else f"{reading.meter} {share:.0%}"
        for share, reading in shares
    ]
    heading = "Total of those that answered" if answer.unavailable else "Total"
    power = format_si(total.power_w, "W", digits=3)
    yield f"{heading} {power}: {some_of(parts, _NAMED_SHARES)}." if parts else f"{heading} {power}."
    if shares and shares[-1][0] < _IMPOSSIBLE_SHARE:
        statistics = "read_power_stats" if reader == "model" else "`ampdiff read --window 10s`"
        yield f"A rail reads more than the one that feeds it: check fed_by, or use {statistics}."


@words(LastHour)
def _last_hour(answer: LastHour, reader: Reader) -> Iterator[str]:
    name = labelled(answer.meter, answer.is_simulated)
    yield f"{name} over the last {format_duration(answer.duration_s)}, in {answer.unit}."


@words(Supply)
def _supply(answer: Supply, reader: Reader) -> Iterator[str]:
    yield f"{labelled(answer.meter, answer.is_simulated)}: {answer.setting}."


@words(Release)
def _release(answer: Release, reader: Reader) -> Iterator[str]:
    if answer.released:
        yield f"Released {', '.join(answer.released)}."
    else:
        yield "No recorder was released." if answer.were_running else "No recorder is running."
