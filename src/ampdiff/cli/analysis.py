"""Commands that take two sides, or that end in a chart."""

from ampdiff.cli.app import argument
from ampdiff.cli.declared import Arguments, extends
from ampdiff.core.errors import InputError
from ampdiff.operations import analysis, files


@extends(analysis.analyze)
def analyze(arguments: Arguments) -> None:
    from ampdiff.cli.chart import finish_with_chart
    from ampdiff.cli.output import perform

    window = {name: arguments[name] for name in ("meter", "start_s", "end_s")}
    finish_with_chart(perform(analysis.analyze, **arguments), [arguments["session"]], **window)


def _with_sides(arguments: Arguments, named: tuple[str, ...], *, fewest: int, usage: InputError) -> Arguments:
    """Take the sides from one or two arguments, or else from -b and -c."""
    flagged = [arguments["baseline"], arguments["candidate"]]
    if named and fewest <= len(named) <= 2 and not any(flagged):
        return arguments | {"baseline": [*named[:1]], "candidate": [*named[1:]]}
    if named or not all(flagged):
        raise usage
    return arguments


@extends(analysis.compare)
@argument("sessions", "One session or file a side.", nargs=-1, metavar="[BASELINE CANDIDATE]")
def compare(arguments: Arguments, sessions: tuple[str, ...]) -> None:
    from ampdiff.cli.chart import finish_with_chart
    from ampdiff.cli.output import perform

    hint = "Use `ampdiff compare A B`, or `ampdiff compare -b A1 -b A2 -c B1 -c B2`."
    usage = InputError("A comparison needs a baseline and a candidate.", hint=hint, code="bad_arguments")
    arguments = _with_sides(arguments, sessions, fewest=2, usage=usage)
    last_runs = [arguments["baseline"][-1], arguments["candidate"][-1]]
    finish_with_chart(perform(analysis.compare, **arguments), last_runs, meter=arguments["meter"])


@extends(files.report)
@argument("sessions", "One to explain, or two to compare.", nargs=-1, metavar="[SESSION [CANDIDATE]]")
def report(arguments: Arguments, sessions: tuple[str, ...]) -> None:
    from ampdiff.cli.output import finish, perform

    hint = "Use `ampdiff report A`, `ampdiff report A B`, or `ampdiff report -b A1 -b A2 -c B1 -c B2`."
    usage = InputError("A report is on one session, or on a comparison.", hint=hint, code="bad_arguments")
    finish(perform(files.report, **_with_sides(arguments, sessions, fewest=1, usage=usage)))
