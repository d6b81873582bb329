"""What counts as a change in one project."""

from ampdiff.analysis.judgement import DEFAULT_RULE, Rule
from ampdiff.core.errors import InputError
from ampdiff.project.project import Project
from ampdiff.project.settings.check import PERCENT, parse_effect


def rule_of(
    project: Project,
    *,
    min_effect: str | None = None,
    tolerance_percent: float | None = None,
    confidence: float = Rule.confidence,
) -> Rule:
    """Give the project's `[check]`, under whatever the caller states."""
    settings = project.config.settings.check
    if tolerance_percent is not None and not 0 < tolerance_percent <= 100:
        raise InputError("The tolerance is a percentage.", hint="Give up to 100, such as 5.")
    tolerance_percent = tolerance_percent or settings.tolerance
    tolerance = tolerance_percent / 100 if tolerance_percent else DEFAULT_RULE.tolerance
    if (stated := settings.min_effect if min_effect is None else min_effect) is None:
        return Rule(tolerance=tolerance, confidence=confidence)
    least = parse_effect(stated)
    if least.unit == PERCENT:
        return Rule((least.value or 0.0) / 100, tolerance, confidence, is_stated=True)
    return Rule(tolerance=tolerance, confidence=confidence, min_change=least, is_stated=True)
