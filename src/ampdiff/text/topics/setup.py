"""Words the setting up, checking and serving of a bench."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from ampdiff.answers.setup import (
    Checkup,
    Demo,
    Fault,
    Installation,
    NewConfig,
    Permissions,
    Serving,
    UsbDevice,
    UsbDevices,
)
from ampdiff.core.notes import Amount
from ampdiff.core.units import format_duration, format_si
from ampdiff.text.notes import Reader, Sentence, amount, labelled, say
from ampdiff.text.reply import words


def _sample_rate(*, model: str, simulated: bool, rate_hz: float, watched_s: float) -> str:
    rate = format_si(rate_hz, "S/s", digits=2) if rate_hz >= 1 else f"{rate_hz:.2g} S/s"
    return f"{labelled(model, simulated)}: {rate} over {format_duration(watched_s)}."


def _mean_and_noise(*, mean: Amount, noise: Amount, step: Amount) -> str:
    figures = [f"Mean {amount(mean)}", f"noise {amount(noise, 2)}" if noise.value else "noise not seen"]
    if step.value:
        figures.append(f"resolution {amount(step, 2)}")
    return f"{', '.join(figures)}."


SENTENCES: dict[str, Sentence] = {
    # What `doctor` sees.
    "sample_rate": _sample_rate,
    "mean_and_noise": _mean_and_noise,
    "refresh_unknown": "Its value hardly changed, so its refresh rate is unknown: try a load that varies.",
    "each_reading_new": "Each reading is new.",
    "refreshes_slowly": "Its value changes only about every {every_s:.2g} s.",
    "resistor": "{ohms} at {voltage}",
    "resistor_at_assumed": "{ohms} at {voltage} (assumed)",
    "reads_resistor": "It reads {measured}, where {resistor} draws {expected}",
    "load_agrees": "{reads}: they agree within {percent}%.",
    # Its caveats, which follow a meter's name.
    "needs_voltage_limit": "nothing may switch it on until max_voltage_v is set.",
    "switch_on": "`ampdiff supply {meter} --on` powers the target.",
    "needs_voltage": "it measures no voltage, so power and energy need voltage_v.",
    "too_coarse": "it is too coarse to judge a sleep current of microamps.",
    "log_is_silent": "the firmware has printed nothing on {port} so far.",
    "log_is_unreadable": "no firmware log: {fault}",
    "no_dialogue": "nothing was heard from it, so no dialogue was saved.",
    # `init`, `install` and the servers.
    "only_serial_ports": "Only serial ports were searched. {error}",
    "limits_missing": "Nothing may switch {meter} on until its voltage_v and max_voltage_v are set.",
    "serial_missing": "Set {meter}'s `serial`: `ampdiff doctor` lists the numbers to choose from.",
    "blank_left": "Under [device], replace {blank} with {what}, and take the # off the keys.",
    "blank_has_choices": "Under [device], replace {blank} with {what} ({choices:8}), and take the # off the keys.",
    "port_is_a_meters": "{port} is a meter's port, so nothing is flashed through it.",
    "option_unused": "{option} was not used: no command of this project takes it.",
    "host_lacks_program": "{error} Then run `ampdiff install` again, since the host gets this terminal's PATH.",
    "no_config": "No ampdiff.toml was found. Run `ampdiff init`, then this again.",
    "broken_config": "The server will start, but its tools will answer with this: {error}",
    "variables_dropped": "ampdiff.toml names {names}. Hosts drop most variables, so set them in the entry's `env`.",
    "open_to_network": "Other machines can connect, and nothing is encrypted. Prefer an SSH tunnel or TLS.",
    "short_token": "{variable} is short enough to guess. Use {length} characters or more.",
    "demo_is_simulated": "The meters, the board and its firmware are simulated.",
}


def describe_device(device: UsbDevice) -> str:
    name = f"{device.description} ({device.usb_id})"
    if device.port:
        name = f"{name} on {device.port}"
    elif device.serial:
        name = f"{name}, serial {device.serial}"
    if device.driver is None:
        return f"{name}: no known meter, but perhaps a serial-lines sketch or a firmware log."
    if device.certain:
        return f"{name}: driver {device.driver}."
    return f"{name}: perhaps driver {device.driver}, but other products have this id too."


@words(UsbDevices)
def _devices(answer: UsbDevices, reader: Reader) -> Sequence[str]:
    return [describe_device(device) for device in answer.devices] or [
        "No USB meter or serial port is plugged in."
    ]


@words(NewConfig, separator=" ")
def _new_config(answer: NewConfig, reader: Reader) -> Iterator[str]:
    if answer.is_simulated:
        yield "No USB meter was found or chosen."
    meters = ", ".join(f"{meter.name} ({meter.description})" for meter in answer.meters)
    toolchain = f", and the commands for {answer.toolchain}" if answer.toolchain else ""
    yield f"Wrote {answer.path} with {meters}{toolchain}. Next: `ampdiff doctor`."


@words(Checkup)
def _checkup(answer: Checkup, reader: Reader) -> Iterator[str]:
    failing = [meter.name for meter in answer.meters if meter.problem]
    failing += [command.key for command in answer.commands if command.problem]
    if not failing:
        yield "No problem found."
    else:
        yield (
            f"{failing[0]} needs attention." if len(failing) == 1 else f"{', '.join(failing)} need attention."
        )
    for meter in answer.meters:
        yield f"{meter.name}: PROBLEM" if meter.problem else f"{meter.name}: ok"
        yield from (f"  {' '.join(map(say, notes))}" for notes in meter.observations)
        yield from _mending(meter.problem)
    for command in answer.commands:
        yield f"{command.key}: PROBLEM" if command.problem else f"{command.key}: found"
        yield from _mending(command.problem)
    if answer.dialogue:
        yield f"Saved a dialogue to {answer.dialogue}. Secrets are masked, but read it before you share it."


def _mending(problem: Fault | None) -> Iterator[str]:
    if problem:
        yield f"  {problem.message}"
        yield f"  To mend it: {problem.hint}"


@words(Permissions)
def _permissions(answer: Permissions, reader: Reader) -> Iterator[str]:
    if answer.allowed:
        yield f"Allowed in {answer.project}, until its limits or commands change: {', '.join(answer.allowed)}."
    else:
        yield "No tool is allowed to run without asking."


@words(Installation, separator=" ")
def _installation(answer: Installation, reader: Reader) -> Iterator[str]:
    if answer.printed:
        yield answer.printed
    elif answer.changed:
        yield f"Wrote {answer.name} to {answer.path}."
        if answer.backup:
            yield f"The earlier file is kept as {PurePath(answer.backup).name}."
        yield f"Restart {answer.host_title} to load it."
    else:
        yield f"{answer.path} already has this entry, as {answer.name}."


@words(Serving)
def _serving(answer: Serving, reader: Reader) -> Iterator[str]:
    yield (
        f"Serving MCP at {answer.url}"
        if answer.service == "mcp"
        else f"Serving the dashboard at {answer.url}"
    )
    yield f"Token: {answer.token}" if answer.token else f"The token is in {answer.token_variable}."
    if answer.sign_in_url:
        yield f"To sign in, open {answer.sign_in_url}"


@words(Demo)
def _demo(answer: Demo, reader: Reader) -> Iterator[str]:
    yield f"On a simulated board, the bad commit is {answer.first_bad_commit} ({answer.cause})."
