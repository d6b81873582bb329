"""A table's columns, with what its dialect and the user's flags say of them."""

import re
from dataclasses import replace

from ampdiff.core.errors import InputError
from ampdiff.formats.capture import Source, listed, no_samples, quoted
from ampdiff.formats.questions import Need, QuestionError, ambiguous
from ampdiff.formats.table.cells import Table, if_garbled, is_value
from ampdiff.formats.table.column import VALUE, Column, columns_of, often_falls
from ampdiff.formats.table.dialects import dialect_of
from ampdiff.formats.table.headings import BASES, MEASURED, Unit, parse_heading, parse_unit
from ampdiff.formats.table.numbers import Decimals
from ampdiff.formats.table.pairs import own_clocks
from ampdiff.formats.table.series import NONE, find_series

#: What a scope calls its inputs.
SCOPE_CHANNEL = re.compile(r"(ch|chan|channel|c) ?(\d+|[a-h])( analog)?")
_USUAL_UNITS = {
    "time": "s, ms, us, min or d (days, as a spreadsheet counts its dates)",
    "current": "A, mA, uA or nA",
    "voltage": "V, mV or uV",
    "power": "W, mW, uW or kW",
    "energy": "kWh, Wh, mWh or J",
}
_NOT_ELECTRIC = re.compile(r"\b(temp\w*|humidity|gas|water|cost|price)\b")


class Layout:
    def __init__(self, source: Source, table: Table) -> None:
        if not table.sample:
            raise no_samples("the file has a header and no rows of numbers")
        self.table, self.options = table, source.options
        self.dialect = dialect_of(table.header, source.path.name)
        self.warnings = source.warnings
        typed_mark = self.options.units.get("decimal")
        expected_mark = table.decimal or self.dialect.decimal
        self.decimals = Decimals(typed_mark, expected_mark, self.warnings, is_plain_csv=table.is_plain_csv)
        self.columns = columns_of(table, self.decimals)
        telling = [column for column in self.columns if column.role or not column.heading.text]
        self.decimals.learn(cell for column in telling or self.columns for cell in column.top)
        self.series = find_series(table, self.columns, self.options.columns.get("series"))
        self._name_value_column(source.path.stem)
        self._pass_over_settings()
        for column in self.columns if self.dialect.only_volts else ():
            if column.role != "time":
                column.heading = replace(column.heading, role="voltage", unit=parse_unit("V"))
        #: By channel, where each has a time column of its own.
        self.own_clocks = own_clocks(self.columns)

    def _name_value_column(self, file_name: str) -> None:
        """A column called `Value` takes its quantity from the one unit given, the series, or the file's name."""
        column = self.find(self.dialect.value_column or VALUE)
        if column is None or column.role:
            return
        typed = [role for role in MEASURED if role in self.options.units]
        named_by = self.series.name if self.series else file_name if self.dialect.value_column else ""
        label = parse_heading(named_by)
        if label.role == "current" and not label.named:
            # The `a` that ends `plug_a` or `phase_a` is no ampere.
            label = replace(label, role=None)
        role = typed[0] if len(typed) == 1 else label.role if label.role in BASES else None
        if role in (None, "time") and self.dialect.counter and not _NOT_ELECTRIC.search(label.words):
            role = "energy"
        if (
            role == "energy"
            and self.dialect.counter
            and not (typed or label.unit)
            and often_falls(column.sample)
        ):
            # A name such as `current_consumption` is given to powers too.
            role = "power"
        if role != "time":
            unit = label.unit if label.role == role else None
            column.heading = replace(column.heading, role=role, unit=unit, aside=False)

    def _pass_over_settings(self) -> None:
        """`2W` under `Sense` is a setting that only looks like a reading, where the table has a true one."""
        measured = [column for column in self.columns if column.role in MEASURED]
        if not all(map(_is_setting, measured)):
            for column in filter(_is_setting, measured):
                column.heading = replace(column.heading, aside=True)

    def find(self, pattern: str) -> Column | None:
        """Find the first column whose heading matches in full."""
        for column in self.columns:
            if re.fullmatch(pattern, column.words) or re.fullmatch(pattern, column.heading.text.lower()):
                return column
        return None

    def given(self, role: str) -> Column | None:
        """Find the column that the user or the dialect names for a role."""
        name = self.options.columns.get(role)
        if name is None:
            return self.find(self.dialect.columns[role]) if role in self.dialect.columns else None
        if name == NONE:
            return None
        wanted = " ".join(name.split())
        for matches in (
            [column for column in self.columns if column.name == wanted],
            [column for column in self.columns if column.name.lower() == wanted.lower()],
            [column for column in self.columns if column.words == parse_heading(wanted).words != ""],
            [column for column in self.columns if str(column.at + 1) == wanted],
        ):
            if len(matches) == 1:
                return matches[0]
        hint = f"Give a name or a position from 1. The columns are {listing(self.columns)}."
        raise InputError(f"No one column is called {quoted(name)}.", hint=hint)

    def candidates(self, *roles: str) -> list[Column]:
        """Find the columns that may play a role, leaving out those that the user gave another."""
        taken = [self.given(role) for role in self.options.columns.keys() - {"series", "sheet"}]
        free = [column for column in self.columns if column not in taken]
        return [column for column in free if column.role in roles and not column.heading.aside]

    def unit(self, role: str, column: Column) -> Unit | None:
        """From the user, else the heading, else the dialect."""
        if (typed := self.options.units.get(role)) is not None:
            if not (unit := parse_unit(typed, exact=True)) or unit.base != BASES[role]:
                hint = f"Use the one that the column is in, such as {_USUAL_UNITS[role]}."
                raise InputError(f"{quoted(typed)} is not a unit of {role}.", hint=hint)
            return unit
        if (unit := column.heading.unit) and unit.base == BASES[role]:
            return unit
        if role in self.dialect.assumed:
            self.warnings.append(
                f"The file gives no unit of {role}: {self.dialect.units[role]} was assumed, as "
                f"{self.dialect.name} usually has it. If not, pass --unit {role}=UNIT."
            )
        return parse_unit(self.dialect.units.get(role, ""))


def _is_setting(column: Column) -> bool:
    heading, cells = parse_heading(column.heading.text), set(column.cells)
    if not heading.text or heading.role or re.fullmatch(VALUE, heading.words) or column.units:
        return False
    return len(cells) == 1 or (
        len(cells) == 2 and all(re.fullmatch(r"\d+ ?[^\W\d]+", cell) for cell in cells)
    )


def listing(columns: list[Column]) -> str:
    return listed(column.name for column in columns)


def no_unit(role: str, column: Column) -> QuestionError:
    first = "".join(column.cells[:1])
    example = f", as in {quoted(first)}" if first and not is_value(first) else ""
    unknown = f"The column {column.shown} gives no unit that ampdiff knows{example}."
    if role == "power" and "MW" in column.name:
        hint = "Pass --unit power=mW for milliwatts, or --unit power=MW for megawatts."
        return ambiguous(unknown, hint, Need("--unit", "power=mW"))
    hint = f"Pass --unit {role}=UNIT, where UNIT is such as {_USUAL_UNITS[role]}."
    if role == "current":
        hint += " If it holds the volts across a shunt, pass --shunt OHMS instead."
    need = Need("--unit", f"{role}=UNIT", f"{role}={_USUAL_UNITS[role].partition(',')[0]}")
    return ambiguous(unknown, hint + if_garbled([column.name, first]), need)
