"""What a simulated board draws, and the true answers that follow."""

from typing import Any, Self

from pydantic import Field, model_validator

from ampdiff.core.tables import Section


class Wake(Section):
    """One kind of activity. Kinds with the same period move together, so several can make one shape."""

    period_s: float = Field(ge=1e-3)
    duration_s: float = Field(gt=0)
    #: On top of the sleep floor.
    current_a: float = Field(ge=0, le=1e3)
    #: When it starts within its period.
    offset_s: float = Field(default=0.0, ge=0)
    #: Standard deviation of its start, as a share of the period.
    jitter: float = Field(default=0.002, ge=0, le=1)
    #: Standard deviation of its duration, and so of its charge, as a share.
    spread: float = Field(default=0.02, ge=0, le=1)
    #: Arrives at random, `period_s` apart on average.
    random: bool = False

    @model_validator(mode="after")
    def _fits_its_period(self) -> Self:
        if self.duration_s > self.period_s:
            raise ValueError("a wake's duration_s cannot be longer than its period_s")
        return self

    @property
    def charge_c(self) -> float:
        """The true mean charge of one wake, above the floor."""
        return self.current_a * self.duration_s


_RADIO = Wake(period_s=0.25, duration_s=0.004, current_a=8e-3)
_SENSOR = Wake(period_s=1.0, duration_s=0.012, current_a=1.5e-3, offset_s=0.1)


class Board(Section):
    """A duty-cycled load, and the flaws of the meter that sees it. With no wakes it is a steady load."""

    sleep_current_a: float = Field(default=5e-6, ge=0, le=1e3)
    wakes: tuple[Wake, ...] = Field(default=(_RADIO, _SENSOR), max_length=32)
    #: Standard deviation of one sample.
    noise_a: float = Field(default=3e-7, ge=0, le=1e3)
    #: Samples are multiples of this. 0 leaves them unrounded.
    resolution_a: float = Field(default=1e-7, ge=0, le=1e3)
    #: Amplitude of 50 Hz pick-up.
    hum_a: float = Field(default=0.0, ge=0, le=1e3)
    #: Standard deviation of the whole current's wander over minutes to hours, as a share.
    drift: float = Field(default=0.001, ge=0, le=0.25)
    #: Standard deviation of the whole current from one run to the next, as a share.
    run_spread: float = Field(default=0.0, ge=0, le=0.25)
    #: After a boot, the board draws `startup_current_a` more for this long.
    startup_s: float = Field(default=0.0, ge=0)
    startup_current_a: float = Field(default=5e-3, ge=0, le=1e3)

    @property
    def mean_current_a(self) -> float:
        """The true long-run mean at the nominal voltage."""
        return self.sleep_current_a + sum(wake.charge_c / wake.period_s for wake in self.wakes)

    def changed(self, **changes: Any) -> "Board":
        """This board with other values, checked."""
        return Board(**{name: getattr(self, name) for name in Board.model_fields} | changes)

    def overridden_by(self, other: "Board") -> "Board":
        """This board with the values that `other` was given explicitly."""
        given = other.model_fields_set & Board.model_fields.keys()
        return self.changed(**{name: getattr(other, name) for name in given})


def default_board(*, fed: bool) -> Board:
    """A rail that another feeds is the sensor alone. The whole board shows its wakes too."""
    return Board(sleep_current_a=1.5e-6, wakes=(_SENSOR,)) if fed else Board()
