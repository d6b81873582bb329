"""Common cells, at room temperature.

Capacities and resistances are those of each named part's datasheet: Energizer's forms 2032NA0618, E91NA1018,
EBC-1103-M and L92GL1222, and its lithium coin handbook. They were checked against public quotations of those documents,
not against the originals. Lithium-ion's self-discharge is likewise Battery University's BU-802b: 1-2% a month, and 3%
more with a protection circuit. Li-SOCl2's is the 1% that these state for that chemistry:

- Maxell's manual, https://manualsbrain.com/de/manuals/132979/?page=5
- EEMB's ER10450 sheet, https://id.scribd.com/document/347681238/Ananda-Babu-battery1-docx

These are our own estimates: the self-discharge of the alkaline cells and the range around every other; the resistance
of the lithium AA, Li-SOCl2, Li-ion and LiPo cells; the discharge curves of the lithium cylindrical and pouch cells;
and the loss of capacity at high current of all but the alkaline cells.
"""

from dataclasses import dataclass, replace

#: Points to interpolate between.
Curve = tuple[tuple[float, float], ...]


@dataclass(frozen=True, kw_only=True)
class Cell:
    title: str
    #: The maker's part that the figures describe.
    model: str
    #: None where the user must state it.
    capacity_ah: float | None
    nominal_v: float
    cutoff_v: float
    #: Voltage at rest and internal resistance, by the share of the capacity that is spent.
    volts: Curve
    ohms: Curve
    #: The share of the capacity that it gives, by mean current in amperes.
    yields: Curve = ((1.0, 1.0),)
    #: Least, typical and most share of the capacity that leaks away in a year.
    self_discharge: tuple[float, float, float]
    #: Beyond this, ageing decides.
    shelf_years: float


_COIN = Cell(
    title="CR2032",
    model="Energizer CR2032",
    capacity_ah=0.235,
    nominal_v=3.0,
    cutoff_v=2.0,
    volts=((0, 2.95), (0.5, 2.9), (0.8, 2.8), (0.9, 2.6), (0.95, 2.45), (1, 2.0)),
    ohms=((0, 10), (0.2, 15), (0.7, 18), (0.83, 30), (0.9, 75), (1, 150)),
    yields=((0.0002, 1), (0.001, 0.95), (0.003, 0.7), (0.01, 0.4), (0.03, 0.15)),
    self_discharge=(0.005, 0.01, 0.02),
    shelf_years=10,
)
_ALKALINE = Cell(
    title="alkaline AA",
    model="Energizer E91",
    capacity_ah=3.0,
    nominal_v=1.5,
    cutoff_v=1.0,
    volts=((0, 1.55), (0.2, 1.4), (0.5, 1.28), (0.7, 1.2), (0.9, 1.0), (1, 0.8)),
    ohms=((0, 0.22), (0.6, 0.3), (1, 0.7)),
    yields=((0.025, 1), (0.1, 0.83), (0.25, 0.67), (0.5, 0.5), (1.0, 0.33)),
    self_discharge=(0.02, 0.025, 0.03),
    shelf_years=10,
)
_LITHIUM = Cell(
    title="lithium AA",
    model="Energizer L91",
    capacity_ah=3.5,
    nominal_v=1.5,
    cutoff_v=1.0,
    volts=((0, 1.75), (0.3, 1.6), (0.85, 1.45), (0.95, 1.3), (1, 0.8)),
    ohms=((0, 0.16), (0.9, 0.2), (1, 0.4)),
    yields=((0.025, 1), (1.0, 0.86)),
    self_discharge=(0.004, 0.007, 0.01),
    shelf_years=20,
)
_THIONYL = Cell(
    title="Li-SOCl2 AA",
    model="Saft LS14500",
    capacity_ah=2.6,
    nominal_v=3.6,
    cutoff_v=2.0,
    volts=((0, 3.65), (0.9, 3.55), (0.97, 3.2), (1, 2.0)),
    ohms=((0, 8), (0.8, 12), (1, 30)),
    yields=((0.002, 1), (0.01, 0.85), (0.05, 0.55), (0.1, 0.35)),
    self_discharge=(0.005, 0.01, 0.02),
    shelf_years=10,
)
_LI_ION = Cell(
    title="Li-ion 18650",
    model="Panasonic NCR18650B",
    capacity_ah=3.35,
    nominal_v=3.6,
    cutoff_v=3.0,
    volts=((0, 4.2), (0.5, 3.65), (0.85, 3.4), (0.96, 3.0), (1, 2.5)),
    ohms=((0, 0.1), (1, 0.15)),
    self_discharge=(0.12, 0.24, 0.6),
    shelf_years=5,
)

CELLS = {
    "cr2032": _COIN,
    "aa": _ALKALINE,
    "aaa": replace(
        _ALKALINE,
        title="alkaline AAA",
        model="Energizer E92",
        capacity_ah=1.15,
        yields=((0.025, 1), (0.1, 0.82), (0.25, 0.58), (0.5, 0.37)),
    ),
    "lithium-aa": _LITHIUM,
    "lithium-aaa": replace(
        _LITHIUM, title="lithium AAA", model="Energizer L92", capacity_ah=1.2, yields=((0.025, 1), (1.0, 0.8))
    ),
    "li-socl2": _THIONYL,
    "li-ion": _LI_ION,
    "lipo": replace(
        _LI_ION,
        title="LiPo",
        model="a typical pouch cell",
        capacity_ah=None,
        nominal_v=3.7,
        volts=((0, 4.2), (0.5, 3.8), (0.9, 3.65), (0.97, 3.4), (1, 3.0)),
        ohms=((0, 0.25), (1, 0.35)),
    ),
}


@dataclass(frozen=True)
class Battery:
    """A known cell, a bare capacity, or a known kind of cell in another size."""

    cell: Cell | None
    capacity_ah: float | None = None
    capacity_wh: float | None = None
    #: None leaves it to the measured voltage.
    in_series: int | None = None
