"""Judges a check's runs against the bench's history, or the previous measurement and the baseline, and the budgets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ampdiff.analysis.comparison import Comparison
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.history import History
from ampdiff.analysis.judgement import Rule
from ampdiff.analysis.run_figures import Figures
from ampdiff.analysis.settling import settles_late
from ampdiff.core.errors import InputError
from ampdiff.core.notes import Note, UnanswerableError, note
from ampdiff.findings.against_usual import as_comparison
from ampdiff.findings.budgets import BudgetOutcome, check_budgets
from ampdiff.findings.comparing import comparison_of
from ampdiff.findings.kept_figures import session_figures
from ampdiff.findings.rules import rule_of
from ampdiff.findings.series import learned_cycle_s, lost_rails, passes, unseen_wakes, worse_rails
from ampdiff.findings.totals import explain_total
from ampdiff.lab.references import References, references_for
from ampdiff.project.comparable import mode_of
from ampdiff.project.project import Project
from ampdiff.store.sessions import Session
from ampdiff.text.notes import input_error

#: A check learns from this many comparable runs. The first check after an upgrade analyses them all.
_MOST_HISTORY = 200


@dataclass(frozen=True)
class Reference:
    """Earlier sessions, and how the runs that are judged compare with them."""

    sessions: Sequence[Session]
    comparison: Comparison
    #: Whether they stand for the bench's usual level.
    is_usual: bool = False


@dataclass(frozen=True, kw_only=True)
class Judgement:
    runs: Sequence[Session]
    #: The middle one of them, which speaks for all.
    session: Session
    total: Explanation
    rule: Rule
    references: References
    previous: Reference | None
    baseline: Reference | None
    #: After a failure, the last run that passed, if this one is still worse than that.
    last_passed: Reference | None
    budgets: list[BudgetOutcome]
    #: Why it cannot pass, whatever the figures say, by the name of what is in doubt.
    doubts: dict[str, Note]
    cycle_s: float | None

    @property
    def comparisons(self) -> list[Comparison]:
        return [against.comparison for against in (self.previous, self.baseline) if against]

    @property
    def worse_rails(self) -> dict[str, Comparison]:
        return {name: each.rails[name] for each in self.comparisons for name in worse_rails(each, self.rule)}

    @property
    def failures(self) -> set[object]:
        sides = {"previous": self.previous, "baseline": self.baseline, "last_passed": self.last_passed}
        worse: set[object] = {
            name for name, side in sides.items() if side and passes(side.comparison, self.rule) is False
        }
        return worse | {outcome.identity for outcome in self.budgets if outcome.passed is False}

    @property
    def passed(self) -> bool | None:
        if self.failures:
            return False
        outcomes = [passes(each, self.rule) for each in self.comparisons]
        outcomes += [outcome.passed for outcome in self.budgets]
        return None if self.total.unfit or self.doubts or None in outcomes else True


def judge(project: Project, runs: Sequence[Session], confidence: float = Rule.confidence) -> Judgement:
    """`runs` are repeats of one measurement."""
    rule = rule_of(project, confidence=confidence)
    session = sorted(runs, key=lambda run: explain_total(run).mean.value)[len(runs) // 2]
    total = explain_total(session)
    figures = session_figures(session)
    references = references_for(project, runs[0])
    earlier = _sound_runs(references.earlier)
    by_history = None if figures.is_unfit else _by_history(references, earlier, session, rule)
    has_history = by_history is not None
    previous, baseline = by_history or _directly(references, runs, rule)
    last_pin = max(
        (at for at, (each, _) in enumerate(earlier) if each.id in references.pinned_ids), default=0
    )
    known = [*(each for _, each in earlier[last_pin:])]
    known += [session_figures(references.baseline)] if references.baseline and not has_history else []
    cycle_s = learned_cycle_s(project.config.settings.device.cycle_in(mode_of(session)), known)
    doubts = {
        "baseline": references.obstacle,
        "wakes": None if total.unfit else unseen_wakes(figures, cycle_s),
        "settling": note("never_settled") if settles_late(total) else None,
        **dict(_rail_doubts(session, [each for each in (previous, baseline) if each])),
    }
    limits = project.config.settings.budgets
    each_run = [
        check_budgets(limits, run, mode_of(run), cycle_s=cycle_s, confidence=confidence) for run in runs
    ]
    budgets = [_over_runs(outcomes) for outcomes in zip(*each_run, strict=True)]
    return Judgement(
        runs=runs,
        session=session,
        total=total,
        rule=rule,
        references=references,
        previous=previous,
        baseline=baseline,
        last_passed=None if has_history else _still_worse(references, runs, rule),
        budgets=budgets,
        doubts={name: doubt for name, doubt in doubts.items() if doubt},
        cycle_s=cycle_s,
    )


def _over_runs(outcomes: Sequence[BudgetOutcome]) -> BudgetOutcome:
    """A peak must hold in every run. Any other figure is that of the run in which it is middling."""
    measured = sorted(
        (each for each in outcomes if each.value is not None), key=lambda each: each.value or 0.0
    )
    if not measured:
        return outcomes[0]
    return measured[-1] if measured[0].quantity == "peak_current" else measured[len(measured) // 2]


def _sound_runs(sessions: Sequence[Session]) -> list[tuple[Session, Figures]]:
    found = []
    for session in sessions[-_MOST_HISTORY:]:
        try:
            figures = session_figures(session)
        except InputError:
            continue
        if figures.parts and not figures.is_unfit:
            found.append((session, figures))
    return found


def _rail_doubts(session: Session, references: Sequence[Reference]) -> Iterator[tuple[str, Note]]:
    for rail in session.manifest.rails:
        stream = session.streams.get(rail.name)
        if len(session.manifest.rails) > 1 and not (stream and stream.stats(stream.quantity)):
            yield f"rail {rail.name}", note("rail_has_no_samples", meter=rail.name)
    for reference in references:
        for name, why in lost_rails(reference.comparison).items():
            yield f"rail {name}", note("rail_cannot_be_judged", meter=name, why=why)


def _directly(
    references: References, runs: Sequence[Session], rule: Rule
) -> tuple[Reference | None, Reference | None]:
    def against(other: Session | None) -> Reference | None:
        if other is None:
            return None
        earlier = references.runs_like(other)
        found = Reference(earlier, comparison_of(earlier, runs, rule=rule, retries_apart=True))
        is_unsure = found.comparison.verdict == "inconclusive"
        # Until a run has passed, none is held back by one that failed, or that showed less than it does.
        is_poor = references.baseline is None or (
            not found.comparison.refusal and _shows_more(runs[0], other)
        )
        return None if is_unsure and references.is_provisional and is_poor else found

    previous = against(references.previous)
    is_same = references.baseline and references.previous and references.baseline.id == references.previous.id
    return previous, previous if is_same else against(references.baseline)


def _still_worse(references: References, runs: Sequence[Session], rule: Rule) -> Reference | None:
    """A regression that stays below an old baseline must not pass when it is measured again."""
    if references.last_passed is None:
        return None
    earlier = references.runs_like(references.last_passed)
    found = comparison_of(earlier, runs, rule=rule, retries_apart=True)
    return Reference(earlier, found) if passes(found, rule) is False else None


def _shows_more(run: Session, earlier: Session) -> bool:
    old, new = explain_total(earlier), explain_total(run)
    return (old.too_short or session_figures(earlier).only_sleeps) and new.routine_s > 1.5 * old.routine_s


def _by_history(
    references: References, earlier: Sequence[tuple[Session, Figures]], session: Session, rule: Rule
) -> tuple[Reference, Reference | None] | None:
    """The usual level stands in for the previous measurement, and for a baseline that nobody pinned."""
    history = History(rule)
    try:
        for other, figures in earlier:
            history.add(figures, is_pinned=other.id in references.pinned_ids)
        standing = history.add(session_figures(session))
    except UnanswerableError as error:
        raise input_error(error) from None
    if standing is None:
        return None
    usual_runs = [earlier[place][0] for place in standing.usual_runs]
    # With the runs that passed deleted, a regression must not become the usual level.
    if all(each.id in references.failed_ids for each in usual_runs):
        return None
    direct = comparison_of(usual_runs[-1:], [session], rule=rule)
    usual = Reference(usual_runs, _with_refusals(as_comparison(standing, direct), direct), is_usual=True)
    if not references.is_pinned:
        return usual, usual
    if (pinned := references.baseline) is None:
        return usual, None
    direct = comparison_of([pinned], [session], rule=rule)
    against_pin = as_comparison(history.against_one(session_figures(pinned)), direct)
    return usual, Reference([pinned], _with_refusals(against_pin, direct))


def _with_refusals(found: Comparison, direct: Comparison) -> Comparison:
    """A board or a rail that looks dead passes no band, and neither does one that never returns to its routine."""
    found = replace(found, rails={name: direct.rails[name] for name in lost_rails(direct)})
    is_stuck = direct.verdict == "worse" and any(reason.code == "never_returns" for reason in direct.reasons)
    return direct if found.verdict != "worse" and (direct.refusal or is_stuck) else found
