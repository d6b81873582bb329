"""The operator's limits on a supply. A request beyond them is refused, never adjusted."""

from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.meter import OutputState
from ampdiff.core.units import format_si
from ampdiff.drivers.base import MeterSettings, Output
from ampdiff.drivers.meters import Meter, load_meter


def permitted(meter: Meter, wanted: Output) -> Output:
    """What to send for a request to switch on. No setting is left to what the device had before."""
    limits, table = meter.settings, f"[meters.{meter.name}]"

    def refuse(message: str, key: str) -> DeniedError:
        hint = (
            f"Nothing was changed. Only the operator can set {key}, in {table} of {meter.config_path.name}."
        )
        return DeniedError(message, hint=hint, code="beyond_limits")

    if limits.max_voltage_v is None:
        raise refuse(f"{meter.name} has no voltage limit, so nothing may switch it on.", "max_voltage_v")
    is_supply = meter.driver.control == "supply"
    if not is_supply and (
        wanted.voltage_v not in (None, limits.voltage_v) or wanted.current_limit_a is not None
    ):
        raise InputError(f"{meter.name} only switches power.", hint="Give no voltage and no current limit.")
    voltage_v = limits.voltage_v if wanted.voltage_v is None else wanted.voltage_v
    if voltage_v is None:
        if is_supply:
            raise InputError(
                f"No voltage was given for {meter.name}.", hint=f"Name one, or set voltage_v in {table}."
            )
    elif not voltage_v <= limits.max_voltage_v:
        raise refuse(
            f"{voltage_v:g} V is above {meter.name}'s limit of {limits.max_voltage_v:g} V.", "max_voltage_v"
        )
    elif voltage_v < (lowest_v := limits.min_voltage_v or 0):
        raise refuse(f"{voltage_v:g} V is below {meter.name}'s limit of {lowest_v:g} V.", "min_voltage_v")
    if not is_supply:
        return Output(on=True)
    limit_a = limits.max_current_a if wanted.current_limit_a is None else wanted.current_limit_a
    if limit_a is not None and limits.max_current_a is not None and not limit_a <= limits.max_current_a:
        asked, most = format_si(limit_a, "A"), format_si(limits.max_current_a, "A")
        raise refuse(f"{asked} is above {meter.name}'s limit of {most}.", "max_current_a")
    return Output(on=True, voltage_v=voltage_v, current_limit_a=limit_a)


def reloaded(opened: Meter) -> Meter:
    """The meter with its limits as they are now, provided that they are still those of the open device."""
    now, shared = load_meter(opened.config_path, opened.name), set(MeterSettings.model_fields) - {"driver"}
    if now.settings.model_dump(exclude=shared) != opened.settings.model_dump(exclude=shared):
        raise DeniedError(
            f"[meters.{opened.name}] has changed since the meter was opened, so it may describe another device"
            " or mode.",
            hint=f"Nothing was changed. Run `ampdiff release {opened.name}` first.",
            code="beyond_limits",
        )
    return now


def state_of(output: Output) -> OutputState:
    return "unknown" if output.on is None else "on" if output.on else "off"


def describe(output: Output) -> str:
    if not output.on:
        return f"output {state_of(output)}"
    voltage = f" at {output.voltage_v:g} V" if output.voltage_v else ""
    limit = (
        f", limited to {format_si(output.current_limit_a, 'A', digits=3)}" if output.current_limit_a else ""
    )
    return f"output on{voltage}{limit}"
