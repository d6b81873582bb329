"""Decides what each column is. What the file does not settle is refused, with the flag that would."""

import re
from dataclasses import dataclass, replace

import numpy as np

from ampdiff.core.errors import InputError
from ampdiff.formats.capture import Source, argument, no_samples, quoted
from ampdiff.formats.questions import (
    SHUNT,
    Need,
    QuestionError,
    ambiguous,
    choice,
)
from ampdiff.formats.table.arrays import strings
from ampdiff.formats.table.cells import Table, if_garbled, is_moment, is_value, measurement
from ampdiff.formats.table.dialects import dialect_of
from ampdiff.formats.table.headings import (
    ACROSS_SHUNT,
    BASES,
    MEASURED,
    ROLE_OF_BASE,
    Heading,
    Unit,
    parse_heading,
    parse_unit,
)
from ampdiff.formats.table.numbers import Doubles, Numbers, decimal_mark, unclear_mark
from ampdiff.formats.table.pairs import VALUE, own_clocks, unit_columns
from ampdiff.formats.table.series import Series, series_column

NONE = "none"
_USUAL_UNITS = {
    "time": ("s", "ms", "us", "min", "d"),
    "current": ("A", "mA", "uA", "nA"),
    "voltage": ("V", "mV", "uV"),
    "power": ("W", "mW", "uW", "kW"),
    "energy": ("kWh", "Wh", "mWh", "J"),
}
#: What a scope calls its inputs.
_SCOPE_CHANNEL = re.compile(r"(ch|chan|channel|c) ?(\d+|[a-h])( analog)?")
#: A shunt that drops more than this starves its load.
_MOST_DROP_V = 1.0
_MAINS = re.compile(r"\b(pf|power factor|cos|ac|vac|mains|apparent|reactive)\b|功率因数")
#: No battery-powered device runs at this, and every mains supply is above it.
_MAINS_V = 85.0
#: A shunt monitor's full scale.
_MOST_SHUNT_V = 0.33
_NOT_ELECTRIC = re.compile(r"\b(temp\w*|humidity|gas|water|cost|price)\b")
#: Of several columns: the sum of the phases, and an INA219's bus voltage.
_PREFERRED = r"\b(total|sum)\b|bus( v|$)"


@dataclass(frozen=True)
class Channel:
    """A column that holds a quantity."""

    column: int
    name: str
    numbers: Numbers
    unit: str
    #: The column whose cells give this one's unit.
    unit_column: int | None = None
    #: Where the column holds the volts across a shunt.
    shunt_ohm: float | None = None


class Layout:
    def __init__(self, source: Source, table: Table) -> None:
        self.table, self.options = table, source.options
        self.dialect = dialect_of(table.header, source.path.name)
        self.warnings: list[str] = []
        self._samples: dict[int, Doubles] = {}
        self.names = [name or str(at + 1) for at, name in enumerate(table.header)]
        self._unit_columns = unit_columns(table, list(map(parse_heading, table.header)))
        self.headings = [self._informed(at, parse_heading(name)) for at, name in enumerate(table.header)]
        if not table.sample:
            raise no_samples("the file has a header and no rows of numbers")
        self.decimal = self._decimal()
        self.series = self._series()
        self._name_value_column(source.path.stem)
        self._pass_over_settings()
        self._own_clocks = own_clocks(self.headings)
        self.channels = self._channels()
        #: The main channel's time column, where each channel has one.
        self.own_clock = self._own_clocks.get(next(iter(self.channels.values())).column)
        self.mains = self.dialect.mains or self._looks_like_mains()

    def _informed(self, column: int, heading: Heading) -> Heading:
        """What the cells add: a unit of their own, or the look of a time."""
        cells = self.table.cells(column)[:200]
        if heading.role is None and cells and sum(map(is_moment, cells)) * 2 > len(cells):
            return replace(heading, role="time", named=False)
        units = self.cell_units(column)
        bases = [base for base in "AWJVs" if any(unit.base == base for unit in units)]
        if bases and BASES.get(heading.role or "") not in bases:
            return replace(heading, role=ROLE_OF_BASE[bases[0]], unit=None, named=False)
        return heading

    def _series(self) -> Series | None:
        if (wanted := self.options.columns.get("series")) == NONE:
            return None
        if wanted == self.table.how.get("series"):  # A log's tag has met the wish.
            wanted = None
        column = series_column(self.table, self.headings, wanted, has_units=bool(self._unit_columns))
        if column is None and wanted:
            raise InputError(
                f"No column holds the series {quoted(wanted)}.", hint="Leave out --column series."
            )
        return None if column is None else Series(self.table, column, wanted)

    def _pass_over_settings(self) -> None:
        """`2W` under `Sense` is a setting that only looks like a reading, where the table has a true one."""
        measured = [at for at, heading in enumerate(self.headings) if heading.role in MEASURED]
        settings = [at for at in measured if self._is_setting(at)]
        for at in settings if len(settings) < len(measured) else ():
            self.headings[at] = replace(self.headings[at], aside=True)

    def _is_setting(self, column: int) -> bool:
        own, cells = parse_heading(self.table.header[column]), set(self.table.cells(column))
        is_unnamed = own.text and own.role is None and not re.fullmatch(VALUE, own.words)
        is_steady = len(cells) == 1 or all(re.fullmatch(r"\d+ ?[^\W\d]+", cell) for cell in cells)
        return bool(is_unnamed) and is_steady and len(cells) <= 2 and column not in self._unit_columns

    def cell_units(self, column: int) -> list[Unit]:
        if (beside := self._unit_columns.get(column)) is not None:
            spellings = set(self.table.cells(beside))
        else:
            spellings = {
                found["unit"] for cell in self.table.cells(column)[:200] if (found := measurement(cell))
            }
        return [unit for spelling in sorted(spellings) if (unit := parse_unit(spelling))]

    def _decimal(self) -> str | None:
        if (given := self.options.units.get("decimal")) is not None:
            return "," if given == "comma" else "."
        columns = [
            at for at, heading in enumerate(self.headings) if heading.role or not self.table.header[at]
        ]
        cells = (cell for at in columns or range(len(self.names)) for cell in self.table.cells(at)[:200])
        return decimal_mark(cell for cell in cells if not is_moment(cell))

    def numbers(self, column: int, base: str | None = None, unit: Unit | None = None) -> Numbers:
        return Numbers(quoted(self.names[column]), base, unit, self._mark_of(column))

    def _mark_of(self, column: int) -> str | None:
        cells = self.table.cells(column)
        if "decimal" in self.options.units:
            return self.decimal
        if own := decimal_mark(cells):
            return own
        numbers = [found["number"] for cell in cells if (found := measurement(cell))]
        if not (dotted := next((number for number in numbers if "." in number), None)):
            return self.decimal or (self.table.decimal if any("," in number for number in numbers) else None)
        # All that there is to go by looks like 1.250. Beside 950, in a German file, that is over a thousand.
        mixed = any(number.isdecimal() and number.strip("0") for number in numbers)
        if self.decimal == "," and mixed:
            return ","
        # A program that writes 950 without decimals does not write 1.000 for one.
        padded = self.table.decimal is None and any("." in n and n.endswith("0") for n in numbers)
        if self.decimal == "," or (self.decimal is None and mixed and (self.table.decimal == "," or padded)):
            raise unclear_mark(quoted(self.names[column]), dotted)
        if self.decimal is None and self.table.decimal == ",":
            self.warnings.append(
                f"In {quoted(self.names[column])}, the point in {quoted(dotted)} was taken to mark decimals. "
                "If it marks thousands, pass --unit decimal=comma."
            )
        return "."

    def sample(self, column: int) -> Doubles:
        """The first numbers of a column, as they are written."""
        if column not in self._samples:
            found = map(measurement, self.table.cells(column))
            self._samples[column] = self.numbers(column).parse(
                strings([cell["number"] for cell in found if cell])
            )
        return self._samples[column]

    def rises(self, column: int) -> bool:
        """Tell whether its first numbers go up as a clock's do."""
        if not all(map(measurement, self.table.cells(column)[:200])):
            return False
        steps = np.diff(self.sample(column))
        return bool((steps >= 0).all() and (steps > 0).any())

    def typed_name(self, column: int) -> str:
        """Give what `--column` knows it by: its heading or, if that is not its own, its position."""
        return self.names[column] if self.names.count(self.names[column]) == 1 else str(column + 1)

    def find(self, pattern: str) -> int | None:
        """The first column whose heading matches in full."""
        for at, heading in enumerate(self.headings):
            if re.fullmatch(pattern, heading.words) or re.fullmatch(pattern, heading.text.lower()):
                return at
        return None

    def given(self, role: str) -> int | None:
        """The column that the user or the dialect names for a role."""
        name = self.options.columns.get(role)
        if name is None:
            return self.find(self.dialect.columns[role]) if role in self.dialect.columns else None
        wanted = " ".join(name.split())
        for matches in (
            [at for at, known in enumerate(self.names) if known == wanted],
            [at for at, known in enumerate(self.names) if known.lower() == wanted.lower()],
            [
                at
                for at, heading in enumerate(self.headings)
                if heading.words == parse_heading(wanted).words != ""
            ],
            [at for at in range(len(self.names)) if str(at + 1) == wanted],
        ):
            if len(matches) == 1:
                return matches[0]
        raise InputError(
            f"No one column is called {quoted(name)}.",
            hint=f"Give a name or a position from 1. The columns are {self.listing()}.",
        )

    def listing(self, columns: list[int] | None = None) -> str:
        names = [quoted(self.names[at]) for at in columns or range(len(self.names))]
        return ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")

    def candidates(self, *roles: str) -> list[int]:
        """The columns that may play a role, leaving out those that the user gave another."""
        others = [
            r for r, name in self.options.columns.items() if r not in ("series", "sheet") and name != NONE
        ]
        taken = {self.given(role) for role in others}
        return [
            at
            for at, heading in enumerate(self.headings)
            if heading.role in roles and not heading.aside and at not in taken
        ]

    def unit(self, role: str, column: int) -> Unit | None:
        """From the user, else the heading, else the dialect."""
        if (typed := self.options.units.get(role)) is not None:
            if not (unit := parse_unit(typed, exact=True)) or unit.base != BASES[role]:
                raise InputError(
                    f"{quoted(typed)} is not a unit of {role}.",
                    hint=f"Use the one that the column is in, such as {_either(role)}.",
                )
            return unit
        if (unit := self.headings[column].unit) and unit.base == BASES[role]:
            return unit
        if role in self.dialect.assumed:
            self.warnings.append(
                f"The file gives no unit of {role}: {self.dialect.units[role]} was assumed, as "
                f"{self.dialect.name} usually has it. If not, pass --unit {role}=UNIT."
            )
        return parse_unit(self.dialect.units.get(role, ""))

    def no_unit(self, role: str, column: int) -> QuestionError:
        name, first = self.names[column], "".join(self.table.cells(column)[:1])
        example = "" if is_value(first) or not first else f", as in {quoted(first)}"
        unknown = f"The column {quoted(name)} gives no unit that ampdiff knows{example}."
        if role == "power" and "MW" in name:
            hint = "Pass --unit power=mW for milliwatts, or --unit power=MW for megawatts."
            return ambiguous(unknown, hint, Need("--unit", "power=mW"))
        hint = f"Pass --unit {role}=UNIT, where UNIT is such as {_either(role)}"
        hint += " (days, as a spreadsheet counts its dates)." if role == "time" else "."
        if role == "current" and _SCOPE_CHANNEL.fullmatch(self.headings[column].words):
            hint += " If it holds the volts across a shunt, pass --shunt OHMS instead."
        need = Need("--unit", f"{role}=UNIT", f"{role}={_USUAL_UNITS[role][0]}")
        return ambiguous(unknown, hint + if_garbled([name, first]), need)

    def _name_value_column(self, file_name: str) -> None:
        """A column called `Value` takes its quantity from the one unit given, the series, or the file's name."""
        column = self.find(self.dialect.value_column or VALUE)
        if column is None or self.headings[column].role:
            return
        typed = [role for role in MEASURED if role in self.options.units]
        named_by = self.series.name if self.series else file_name if self.dialect.value_column else ""
        label = parse_heading(named_by)
        role = typed[0] if len(typed) == 1 else label.role if label.role in BASES else None
        if role in (None, "time") and self.dialect.counter and not _NOT_ELECTRIC.search(label.words):
            role = "energy"
        if role != "time":
            unit = label.unit if label.role == role else None
            self.headings[column] = replace(self.headings[column], role=role, unit=unit, aside=False)

    def _choose(self, role: str, main: Channel | None) -> int | None:
        typed = self.options.columns
        if typed.get(role, NONE if role in self.dialect.ignored else "") == NONE:
            return None
        key = "counter" if role == "energy" and "counter" in typed else role
        if (column := self.given(key)) is not None and (key in typed or self._of_rail([column], main)):
            return column
        found = self._of_rail(self.candidates(role), main)
        filled = [at for at in found if any(map(is_value, self.table.cells(at)[:200]))]
        # Numbers with a unit that is not known are a question too.
        found = filled or [
            at for at in found if self.headings[at].unit or any(map(measurement, self.table.cells(at)[:200]))
        ]
        found = [at for at in found if self.headings[at].named] or found
        found = [at for at in found if re.search(_PREFERRED, self.headings[at].words)] or found
        if len(found) > 1:
            raise self._several(role, found, f"the {role}")
        return found[0] if found else None

    def _several(self, role: str, columns: list[int], what: str) -> QuestionError:
        name = self.typed_name(columns[0])
        return ambiguous(
            f"Several columns could be {what}: {self.listing(columns)}.",
            f"Choose one, as in --column {role}={argument(name)}.",
            choice(role, name),
        )

    def _of_rail(self, columns: list[int], main: Channel | None) -> list[int]:
        """Where a table has several rails, those columns whose headings are most like the main one's."""
        rails = self.candidates(self.headings[main.column].role or "current") if main else []
        if main is None or main.shunt_ohm or not set(rails) - {main.column}:
            return columns

        def shared(one: int, other: int) -> int:
            first, second = (set(re.findall(r"[^\W\d_]+|\d+", self.names[at].lower())) for at in (one, other))
            return len(first & second)

        own = {at: shared(at, main.column) for at in columns}
        own = {at: count for at, count in own.items() if all(count >= shared(at, rail) for rail in rails)}
        return [at for at, count in own.items() if count == max(own.values())]

    def _channel(self, role: str, main: Channel | None) -> Channel | None:
        if (column := self._choose(role, main)) is None:
            return None
        if role == "current" and self._holds_volts(column):
            raise ambiguous(
                f"{quoted(self.names[column])} holds volts, which are no current.",
                "If they are across a shunt, pass its resistance as --shunt OHMS, with no --unit current.",
                SHUNT,
            )
        return self._channel_at(role, column)

    def _holds_volts(self, column: int) -> bool:
        heading = self.headings[column]
        return heading.role == "voltage" and (heading.words != "v" or heading.unit is not None)

    def _channel_at(self, role: str, column: int) -> Channel:
        in_cells = [unit.symbol for unit in self.cell_units(column) if unit.base == BASES[role]]
        unit = self.unit(role, column)
        if unit is None and not in_cells:
            raise self.no_unit(role, column)
        numbers = self.numbers(column, BASES[role], unit)
        shown = ", ".join(in_cells) or (unit.symbol if unit else "")
        return Channel(
            column, self.names[column], numbers, shown, self._unit_columns.get(column) if in_cells else None
        )

    def _channels(self) -> dict[str, Channel]:
        """An unclear current stops the import. An unclear voltage or power beside a clear current is left out."""
        channels: dict[str, Channel] = {}
        chosen = {"energy" if role == "counter" else role for role in self.options.columns}
        if self.options.shunt_ohm and (across := self._across_shunt()) is not None:
            return self._shunt_channels(across, chosen)
        for role in ("current", "power"):
            self._add_channel(channels, role, chosen)
        if not channels or "energy" in chosen:
            self._add_channel(channels, "energy", chosen)
        if "energy" in channels:
            return {"energy": channels["energy"]}
        if not channels:
            raise self._nothing_measured()
        self._add_channel(channels, "voltage", chosen)
        return channels

    def _unknown_numbers(self) -> list[int]:
        """Find the columns of numbers that have no role, leaving out one that looks like the clock."""
        clock = None if self.options.columns.get("time") == NONE else self.given("time")
        found = [
            at
            for at, heading in enumerate(self.headings)
            if heading.role is None and at != clock and any(map(measurement, self.table.cells(at)[:200]))
            if not heading.aside or re.fullmatch(VALUE + "|state", heading.words)
        ]
        return [at for at in found if not self.rises(at)] or found[-1:]

    def _volt_columns(self) -> list[int]:
        """Find those that could be across a shunt. One that says so outranks the rest."""
        volts = [at for at, heading in enumerate(self.headings) if heading.role == "voltage"]
        said = [at for at in volts if ACROSS_SHUNT.search(self.headings[at].words)]
        inputs = [at for at, heading in enumerate(self.headings) if _SCOPE_CHANNEL.fullmatch(heading.words)]
        return said or [at for at in volts if not self.headings[at].aside] or inputs

    def _nothing_measured(self) -> QuestionError:
        found = f"No column is clearly a current, a power or an energy. The columns are {self.listing()}."
        by_shunt = "If a voltage is across a shunt, pass its resistance as --shunt OHMS."
        volts = self._volt_columns()
        if not (unknown := [at for at in self._unknown_numbers() if at not in volts]) and volts:
            return ambiguous(found, by_shunt, SHUNT)
        unknown = [at for at in unknown if re.fullmatch(r"i ?\d", self.headings[at].words)] or unknown
        name = self.typed_name(unknown[0]) if unknown else ""
        need = (
            choice("current", name)
            if len(unknown) == 1
            else Need("--column", "current=NAME", f"current={name}")
        )
        shown = argument(name) if len(unknown) == 1 else "NAME"
        hint = f"Name one, as in --column current={shown}, or likewise power or energy. {by_shunt}"
        return ambiguous(found, hint + if_garbled(self.names), *([need] if unknown else []))

    def _across_shunt(self) -> int | None:
        """Find the column that `--shunt` is about. A supply's voltage beside a current is not it."""
        for role in ("current", "voltage"):
            if self.options.columns.get(role, NONE) != NONE and (column := self.given(role)) is not None:
                return None if self.headings[column].role in MEASURED else column
        found = self._volt_columns()
        is_said = any(ACROSS_SHUNT.search(self.headings[at].words) for at in found)
        if self.candidates(*MEASURED) and not is_said:
            return None
        if len(found := found or self._unknown_numbers()) > 1:
            raise self._several("voltage", found, "across the shunt")
        return found[0] if found else None

    def _shunt_channels(self, column: int, chosen: set[str]) -> dict[str, Channel]:
        if "current" in self.options.units:
            raise InputError(
                "With --shunt, the column holds volts and not a current.",
                hint="Leave out --unit current. If the file names no unit, pass --unit voltage=V or mV.",
            )
        if self.dialect.name == "Saleae" and set(self.table.cells(column)) <= {"0", "1"}:
            raise no_samples("it holds a channel's logic levels, and not its analog samples")
        across = replace(self._channel_at("voltage", column), shunt_ohm=self.options.shunt_ohm)
        volts = self._volts(across)
        if (volts := volts[np.isfinite(volts)]).size and np.median(volts) > _MOST_DROP_V:
            self.warnings.append(
                f"{quoted(across.name)} is about {np.median(volts):.2g} V, which is more than a shunt drops: "
                "check that it was measured across the shunt, and that --shunt allows for any gain."
            )
        channels = {"current": across}
        # A scope's other channel may be anything, so the supply is read only where that is clear.
        if {"current", "voltage"} <= chosen or (
            "voltage" not in chosen and ACROSS_SHUNT.search(self.headings[column].words)
        ):
            self._add_channel(channels, "voltage", chosen)
        return channels

    def _add_channel(self, channels: dict[str, Channel], role: str, chosen: set[str]) -> None:
        main = next(iter(channels.values()), None)
        try:
            if channel := self._channel(role, main):
                self._check_same_clock(channel, main or channel)
                if role == "voltage" and role not in chosen and main:
                    self._check_not_shunt(channel, main)
                channels[role] = channel
        except InputError as error:
            needed = not channels and not chosen & set(MEASURED) - {role}
            if needed or role in chosen or error.code != "ambiguous_file":
                raise
            self.warnings.append(f"The {role} was left out. {error}")

    def _volts(self, channel: Channel) -> Doubles:
        unit = parse_unit(channel.unit.split(",")[0], exact=True)
        return np.abs(self.sample(channel.column)) * (unit.scale if unit else 1)

    def _check_not_shunt(self, voltage: Channel, main: Channel) -> None:
        volts = self._volts(voltage)
        if len(volts) < 3 or not 0 < np.ptp(volts) <= volts.max() <= _MOST_SHUNT_V:
            return
        drawn = np.abs(self.sample(main.column))
        with np.errstate(all="ignore"):
            follows = len(drawn) == len(volts) and np.corrcoef(volts, drawn)[0, 1] > 0.99
        if follows:
            raise ambiguous(
                f"{quoted(voltage.name)} is small and follows the current, as a shunt's voltage does.",
                f"Give the supply's --voltage, or if this is it, pass --column voltage={argument(voltage.name)}.",
            )

    def _check_same_clock(self, channel: Channel, main: Channel) -> None:
        """Some programs put each channel beside a time column of its own."""
        own, main_clock = self._own_clocks.get(channel.column), self._own_clocks.get(main.column)
        if own is None or main_clock is None or self.table.cells(own) == self.table.cells(main_clock):
            return
        raise ambiguous(f"{quoted(channel.name)} has times of its own.", "For a power, give the --voltage.")

    def _looks_like_mains(self) -> bool:
        words = " | ".join(parse_heading(name).words + " " + name.lower() for name in self.names)
        if "dc" in self.options.units.get("voltage", "").lower():
            return False
        if _MAINS.search(words):
            return True
        if (channel := self.channels.get("voltage")) is None or re.search(r"\b(v?dc|battery|pack)\b", words):
            return False
        volts = self._volts(channel)
        volts = volts[volts < 1e6]
        return bool(volts.size and np.percentile(volts, 75) > _MAINS_V)


def _either(role: str) -> str:
    *first, last = _USUAL_UNITS[role]
    return f"{', '.join(first)} or {last}"
