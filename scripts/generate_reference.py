"""Write the reference pages and `bench.pyi` from the declarations. A test fails when they are out of date."""

import textwrap
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

import typer.main

import ampdiff
from ampdiff.agent.operations import write_page
from ampdiff.answers.agent import Conclusion, Transcripts
from ampdiff.answers.analysis import Analysis
from ampdiff.answers.base import Absent, Answer, OwnSummary, Record, Worded
from ampdiff.answers.check import Alert, Check
from ampdiff.answers.comparison import Difference
from ampdiff.answers.fleet import Synced
from ampdiff.answers.lab import Bisection, Experiment
from ampdiff.answers.meters import LastHour
from ampdiff.answers.setup import Demo, Installation, NewConfig, Serving, UsbDevices
from ampdiff.cli.app import app
from ampdiff.cli.run import load_commands
from ampdiff.core.notes import Note
from ampdiff.operations.catalog import built_in_operations, every_tool, file_tools
from ampdiff.operations.parameters import DURATION, NAMES_FILE, PAIRS, parameters_of
from ampdiff.operations.permissions import allow, trust
from ampdiff.operations.schema import Signature
from ampdiff.text.notes import catalogue

ROOT = Path(__file__).parents[1]
GENERATED = "<!-- Made by scripts/generate_reference.py. -->"
#: Answers that no declaration returns: a job's result, or what an interactive command prints.
OTHER_SOURCES = {
    Check: ["`ampdiff check`", "a check's job"],
    Experiment: ["`ampdiff experiment`", "an experiment's job"],
    Bisection: ["`ampdiff bisect`", "a bisect's job"],
    Analysis: ["`ampdiff record`", "a timed session's job"],
    LastHour: ["the MCP resource of a meter's last hour"],
    Synced: ["`ampdiff fleet sync`"],
    Alert: ["`on_alert`"],
    UsbDevices: ["`ampdiff init --list`"],
    NewConfig: ["`ampdiff init`"],
    Installation: ["`ampdiff install`"],
    Serving: ["`ampdiff mcp --http`", "`ampdiff dashboard`"],
    Demo: ["`ampdiff demo`"],
    Conclusion: ["`ampdiff ask`"],
    Transcripts: ["`ampdiff transcript --list`"],
}
#: Keys that hold a comparison, whose own keys are listed once.
COMPARISONS = ("against_previous", "against_baseline", "comparison")
KEYS_INTRODUCTION = """\
These are the keys of `data` in each [answer](answers.md). Each also has `warnings`, and one that was cut for a model
has `shortened`. A key marked *optional* is left out where it does not apply."""
TOOLS_INTRODUCTION = """\
Each tool answers with the [envelope](answers.md). A tool is listed only where the configuration can serve it, and
`ampdiff call TOOL --args JSON` runs any of them. With two to eight meters, each also has `read_power_<name>`.
File tools are for the [built-in agent](agent.md), or `ampdiff mcp --file-tools`."""


def table(header, rows):
    lines = [header, ["---"] * len(header), *([cell.replace("|", r"\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def type_name(schema):
    if "items" in schema:
        return f"list of {type_name(schema['items'])}"
    return ", ".join(f"`{option}`" for option in schema.get("enum", ())) or schema["type"]


def tools_page():
    parts = ["# Tools", GENERATED, TOOLS_INTRODUCTION]
    for tool in every_tool():
        schema = Signature(tool, None).schema
        effect = f"Effect: {tool.effect.value}{', with approval' if tool.needs_approval else ''}."
        parts += [f"## {tool.name}", f"{tool.description} {effect}"]
        rows = [
            [
                f"`{name}` (required)" if name in schema.get("required", ()) else f"`{name}`",
                type_name(spec),
                spec["description"],
            ]
            for name, spec in schema["properties"].items()
        ]
        parts += [table(["Parameter", "Type", "Meaning"], rows)] if rows else []
    return "\n\n".join(parts) + "\n"


def commands(group=None, path="ampdiff"):
    """Every command and group, by how it is typed."""
    if group is None:
        load_commands()
        group = typer.main.get_command(app)
    yield path, group
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, f"{path} {name}")


def spelling(parameter):
    if parameter.param_type_name == "argument":
        name = f"{parameter.name.upper()}…" if parameter.nargs == -1 else parameter.name.upper()
        return name if parameter.required else f"[{name}]"
    return ", ".join([*parameter.opts, *parameter.secondary_opts])


def commands_page():
    parts = [
        "# Commands",
        GENERATED,
        "The options of `ampdiff` itself go with any command, before or after it.",
    ]
    for path, command in commands():
        parts += [f"## {path}", *(" ".join(text.split()) for text in (command.help or "").split("\n\n"))]
        shown = [parameter for parameter in command.params if not getattr(parameter, "hidden", False)]
        rows = [[f"`{spelling(parameter)}`", parameter.help or ""] for parameter in shown]
        parts += [table(["Takes", "Meaning"], rows)] if rows else []
    return "\n\n".join(parts) + "\n"


def options_of(hint):
    """List the types that a hint allows."""
    if get_origin(hint) is Annotated:
        return options_of(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return [option for each in get_args(hint) for option in options_of(each)]
    return [hint]


def answer_sources():
    """Map each type of answer to the tools, commands and methods that give it."""
    catalogue()  # this imports every type of answer
    answers = {kind.__name__: kind for kind in Answer.__subclasses__()}
    sources = {}
    for operation in [*built_in_operations(), *file_tools(), allow, trust, write_page]:
        names = [
            operation.tool and f"`{operation.tool}`",
            operation.command and f"`ampdiff {operation.command}`",
            operation.method and f"`Bench.{operation.method}`",
        ]
        for kind in options_of(get_type_hints(operation.function, localns=answers)["return"]):
            if kind is not Worded:
                sources.setdefault(kind, []).extend(filter(None, names))
    for kind, names in OTHER_SOURCES.items():
        sources.setdefault(kind, []).extend(names)
    return sources


def is_record(kind):
    return isinstance(kind, type) and issubclass(kind, Record)


def value_type(kind):
    """Name a type as JSON has it. Also give the record inside it, if any, and how a path reaches that."""
    arguments = get_args(kind)
    if get_origin(kind) is Literal:
        return ", ".join(f"`{option}`" for option in arguments), None, ""
    if get_origin(kind) in (tuple, list):
        name, record, _ = value_type(arguments[0])
        return "list" if record else f"list of {name}", record, "[]"
    if get_origin(kind) is dict:
        return "object", value_type(arguments[1])[1], ".*"
    if is_record(kind):
        return "object", None if kind is Answer else kind, ""
    plain = {
        str: "string",
        Note: "string",
        OwnSummary: "string",
        float: "number",
        int: "integer",
        bool: "boolean",
    }
    return plain.get(kind, "array"), None, ""


def key_rows(record, prefix=""):
    """Give the path, type, optionality and meaning of each key, with those of the records inside it."""
    for key, hint in record.key_types().items():
        options = options_of(hint)
        (kind,) = (option for option in options if option not in (Absent, NoneType))
        name, inner, reach = value_type(kind)
        meaning = next(
            (mark for mark in getattr(hint, "__metadata__", ())[::-1] if isinstance(mark, str)), ""
        )
        yield prefix + key, f"{name} or null" if NoneType in options else name, Absent in options, meaning
        if inner:
            yield from key_rows(inner, f"{prefix}{key}{reach}.")


def keys_page():
    parts = ["# Keys of data", GENERATED, KEYS_INTRODUCTION]
    difference = [row[0] for row in key_rows(Difference)]
    for kind, names in answer_sources().items():
        rows = []
        for path, name, is_optional, meaning in key_rows(kind):
            outer, _, inner = path.partition(".")
            if outer in COMPARISONS and inner in difference:
                continue
            if path in COMPARISONS:
                name = name.replace("object", "[Difference](#difference)")
            rows.append([f"`{path}`", f"{name}, *optional*" if is_optional else name, meaning])
        about = f"From {', '.join(dict.fromkeys(names))}. {' '.join(kind.__doc__.split())}"
        parts += [f"## {kind.__name__}", about, table(["Key", "Type", "Meaning"], rows)]
    return "\n\n".join(parts) + "\n"


def python_type(parameter):
    if get_origin(parameter.kind) is Literal:
        return "str | None" if parameter.default is None else "str"
    item = parameter.kind.__name__
    if parameter.has(NAMES_FILE) or parameter.kind is Path:
        item = "str | os.PathLike[str]"
    elif parameter.has(DURATION):
        item = "float | str"
    if parameter.has(PAIRS):
        item = "Mapping[str, str]"
    elif parameter.is_list:
        item = f"{item} | Sequence[{item}]"
    return f"{item} | None" if parameter.default is None else item


def stub_of(operation, *first):
    declared = list(first)
    for parameter in parameters_of(operation, "method").values():
        if not parameter.is_positional and "*" not in declared:
            declared.append("*")
        default = "" if parameter.required else f" = {parameter.default!r}"
        declared.append(f"{parameter.name}: {python_type(parameter)}{default}")
    return f'def {operation.method}({", ".join(declared)}) -> Result:\n    """{operation.help}"""\n'


def bench_stub():
    methods = [operation for operation in built_in_operations() if operation.method]
    lines = [
        "# Made by scripts/generate_reference.py.\n",
        "import os\nfrom collections.abc import Mapping, Sequence\n\nfrom ampdiff.core.result import Result\n",
        "class Bench:\n    def __init__(self, config: str | os.PathLike[str] | None = None) -> None: ...",
        *(textwrap.indent(stub_of(operation, "self"), "    ") for operation in methods),
        *(stub_of(operation) for operation in methods if operation.method in ampdiff.__all__),
    ]
    return "\n".join(lines)


FILES = {
    "docs/tools.md": tools_page,
    "docs/commands.md": commands_page,
    "docs/keys.md": keys_page,
    "src/ampdiff/operations/bench.pyi": bench_stub,
}

if __name__ == "__main__":
    for name, text in FILES.items():
        (ROOT / name).write_text(text(), encoding="utf-8", newline="\n")
