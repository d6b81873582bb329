"""What the `power` fixture gives a test."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pytest

from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.result import Result
from ampdiff.core.units import parse_quantity
from ampdiff.findings.analyzing import analyze_session
from ampdiff.findings.budgets import check_budgets, figure
from ampdiff.findings.comparing import comparison_of, in_project
from ampdiff.findings.kept_figures import session_figures
from ampdiff.findings.rules import rule_of
from ampdiff.findings.series import learned_cycle_s, lost_rails, passes, unseen_wakes
from ampdiff.findings.totals import explain_total, top_traces
from ampdiff.live.device_lock import refuse_under_job
from ampdiff.live.recording import start_logging, stop_session
from ampdiff.project.comparable import mode_of, why_incomparable
from ampdiff.project.context import Context
from ampdiff.project.names import unknown_name
from ampdiff.project.project import Project
from ampdiff.project.sessions import find_session
from ampdiff.project.settings.device import BUDGET_UNITS, Budget
from ampdiff.store.sessions import Session
from ampdiff.text.notes import say
from ampdiff.text.reply import reply_to, summary_of

__tracebackhide__ = True


@contextmanager
def _plain_failures() -> Iterator[None]:
    """A bench's fault needs its message, and no traceback through ampdiff."""
    try:
        yield
    except AmpdiffError as error:
        raise pytest.fail.Exception(f"ampdiff: {error}", pytrace=False) from None


class Run:
    """One measurement, whose figures can be read once its `with` block has ended."""

    def __init__(self, project: Project, session: str) -> None:
        self._project = project
        #: The session's id, for `ampdiff analyze` and `ampdiff plot`.
        self.session = session

    def __repr__(self) -> str:
        session = find_session(Context(self._project), self.session)
        return f"<run {self.session}{'' if session.is_recording() else f': {self.result.summary}'}>"

    def _ended(self) -> Session:
        session = find_session(Context(self._project), self.session)
        if session.is_recording():
            pytest.fail("A run's figures are known only after its `with` block.")
        return session

    def _fit(self) -> Session:
        """A board without power must not pass for a thrifty one."""
        with _plain_failures():
            if unfit := explain_total(session := self._ended()).unfit:
                raise AssertionError(f"The run cannot be judged. {say(unfit)}")
        return session

    def _cycle_s(self, session: Session) -> float | None:
        return self._project.config.settings.device.cycle_in(mode_of(session))

    def _known(self, name: str, value: float | None) -> float:
        if value is None:
            raise AssertionError(f"These meters do not give the {name}: name a meter, or set its voltage_v.")
        return float(value)

    def _figure(self, name: str) -> float:
        found = figure(name, top_traces(self._fit()))
        return self._known(name.replace("_", " "), found.value if found else None)

    @property
    def result(self) -> Result:
        """All that `ampdiff analyze` says."""
        return reply_to(analyze_session(self._ended())).as_result()

    @property
    def mean_current_a(self) -> float:
        return self._figure("mean_current")

    @property
    def sleep_current_a(self) -> float:
        return self._figure("sleep_current")

    @property
    def peak_current_a(self) -> float:
        return self._figure("peak_current")

    @property
    def mean_power_w(self) -> float:
        return self._figure("mean_power")

    @property
    def charge_c(self) -> float:
        return self._known("charge", analyze_session(self._fit()).charge_c)

    @property
    def energy_j(self) -> float:
        return self._known("energy", analyze_session(self._fit()).energy_j)

    @property
    def duration_s(self) -> float:
        return self._ended().duration_s

    def assert_below(self, **limits: str) -> None:
        """Such as `sleep_current="5 uA"`. The names are those of a budget."""
        with _plain_failures():
            if not limits:
                raise InputError(
                    "assert_below was given no limit.", hint='Give one, such as mean_current="50 uA".'
                )
            for name, limit in limits.items():
                if name not in BUDGET_UNITS:
                    raise unknown_name("limit", name, BUDGET_UNITS)
                parse_quantity(str(limit), BUDGET_UNITS[name])
        self._assert_within([Budget.model_validate(limits)])

    def assert_within_budgets(self) -> None:
        """Those of `ampdiff.toml`."""
        self._assert_within(self._project.config.settings.budgets)

    def _assert_within(self, budgets: Sequence[Budget]) -> None:
        session = self._fit()
        outcomes = check_budgets(budgets, session, mode_of(session), cycle_s=self._cycle_s(session))
        if not outcomes:
            raise AssertionError("No budget in ampdiff.toml applies to this run.")
        if faults := [say(outcome.as_row().summary) for outcome in outcomes if not outcome.passed]:
            raise AssertionError("\n".join([*faults, self.result.summary]))

    def assert_no_worse_than(self, other: "Run | str | os.PathLike[str]" = "baseline") -> None:
        """Another run, a session or a file. A comparison that cannot tell fails too."""
        session = self._fit()
        with _plain_failures():
            reference = (
                other._fit()
                if isinstance(other, Run)
                else find_session(Context(self._project), os.fspath(other))
            )
            if why := why_incomparable(reference, session):
                raise AssertionError(f"It cannot be compared with {reference.label}: {say(why)}")
            rule = rule_of(self._project)
            found = comparison_of([reference], [session], rule=rule, retries_apart=True)
            cycle_s = learned_cycle_s(self._cycle_s(session), [session_figures(reference)])
            doubt = unseen_wakes(session_figures(session), cycle_s)
        if not passes(found, rule):
            difference = in_project(self._project, found, [reference], [session])
            raise AssertionError(" ".join([summary_of(difference), *map(say, lost_rails(found).values())]))
        if doubt:
            raise AssertionError(say(doubt))


class Power:
    def __init__(self, project: Project, test: str, properties: list[tuple[str, object]]) -> None:
        self._project, self._properties = project, properties
        self._name = re.sub(r"[^ -~]", "?", test)[:100]

    @contextmanager
    def measure(self, meter: str | None = None, *, name: str | None = None) -> Iterator[Run]:
        """Log a session, named after the test, for as long as the block runs."""
        with _plain_failures():
            refuse_under_job(self._project)
            session = start_logging(Context(self._project), meter, name=name or self._name).session
        self._properties.append(("ampdiff_session", session))
        try:
            yield Run(self._project, session)
        finally:
            with _plain_failures():
                stop_session(find_session(Context(self._project), session))
