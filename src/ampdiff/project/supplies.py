"""The meters that may power the target."""

from ampdiff.core.errors import InputError
from ampdiff.project.project import Project


def supplies(project: Project) -> list[str]:
    """Name the meters that the operator lets power the target."""
    return [
        name
        for name, meter in project.config.meters.items()
        if meter.driver.control and meter.settings.max_voltage_v is not None
    ]


def swept_supply(project: Project) -> str:
    found = [name for name in supplies(project) if project.config.meters[name].driver.control == "supply"]
    if len(found) != 1:
        raise InputError(
            f"A sweep needs exactly one adjustable supply, and there are {len(found)}.",
            hint="Give max_voltage_v to the one meter whose voltage may change.",
            code="no_supply",
        )
    return found[0]
