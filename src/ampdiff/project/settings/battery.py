"""The `[battery]` table of `ampdiff.toml`, and the text that names a battery."""

import re

from pydantic import Field, field_validator

from ampdiff.analysis.cells import CELLS, Battery
from ampdiff.core.errors import InputError
from ampdiff.core.tables import Section

_MOST_IN_SERIES = 24
_OTHER_NAMES = {
    "cr2032": ["2032"],
    "aa": ["alkaline-aa", "aa-alkaline", "lr6", "e91"],
    "aaa": ["alkaline-aaa", "aaa-alkaline", "lr03", "e92"],
    "lithium-aa": ["aa-lithium", "fr6", "l91"],
    "lithium-aaa": ["aaa-lithium", "fr03", "l92"],
    "li-socl2": ["li-socl2-aa", "ls14500", "er14505"],
    "li-ion": ["18650", "li-ion-18650", "lithium-ion"],
    "lipo": ["li-polymer"],
}
_BY_LETTERS = {
    name.replace("-", ""): CELLS[key] for key, others in _OTHER_NAMES.items() for name in (key, *others)
}
_CAPACITY = re.compile(r"(?<![\w.,])(\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?|\.\d+)\s*([mk]?)(ah|wh)\b")
_COUNT = re.compile(r"^(\d{1,3})\s*[x×*]\s*")
_SCALES = {"m": 1e-3, "": 1.0, "k": 1e3}


class BatterySettings(Section):
    #: Such as "cr2032", "2xaa" or "lipo 500mAh". With it, comparisons say how many days were won or lost.
    cell: str | None = None
    #: Where the device stops working.
    cutoff_v: float | None = Field(default=None, gt=0)
    #: Of a switching converter between the battery and the measured rails.
    efficiency: float | None = Field(default=None, gt=0, le=1)

    @field_validator("cell")
    @classmethod
    def _is_known(cls, cell: str) -> str:
        try:
            parse_battery(cell)
        except InputError as error:
            raise ValueError(str(error)) from None
        return cell


def parse_battery(text: str) -> Battery:
    """`cr2032`, `2xAA`, `lipo 500mAh`, `1200mAh` or `10Wh`."""
    rest = text.strip().lower() if len(text) <= 60 else ""
    counted = _COUNT.match(rest)
    rest = _COUNT.sub("", rest).replace("_", " ")
    stated = _CAPACITY.search(rest)
    letters = re.sub(r"[\s:,-]", "", _CAPACITY.sub("", rest, count=1))
    cell, in_series = _BY_LETTERS.get(letters), counted and int(counted[1])
    size = float(stated[1].replace(",", "")) * _SCALES[stated[2]] if stated else None
    if (cell is None and (letters or not stated or counted)) or size == 0 or rest.startswith("-"):
        raise InputError(
            f"{text[:60]!r} is not a battery that ampdiff knows.",
            hint=f"Use one of {', '.join(CELLS)}; cells in series, such as 2xaa; or a capacity, such as"
            " 1200mAh, 10Wh or 'lipo 500mAh'.",
            code="unknown_battery",
        )
    if in_series is not None and not 1 <= in_series <= _MOST_IN_SERIES:
        raise InputError(f"A battery has 1 to {_MOST_IN_SERIES} cells in series.", hint="Write it as 2xaa.")
    in_wh = bool(stated and stated[3] == "wh")
    if cell is None:
        return Battery(None, capacity_wh=size) if in_wh else Battery(None, size)
    if (capacity_ah := size / cell.nominal_v if size and in_wh else size or cell.capacity_ah) is None:
        raise InputError(f"{cell.title} cells come in many sizes.", hint="Add the capacity: 'lipo 500mAh'.")
    return Battery(cell, capacity_ah, in_series=in_series)
