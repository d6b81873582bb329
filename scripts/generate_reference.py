"""Write the reference pages and `bench.pyi` from the declarations. A test fails when they are out of date."""

import textwrap
from collections import Counter
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

import ampdiff
from ampdiff.agent.operations import write_page
from ampdiff.answers.agent import Conclusion, Transcripts
from ampdiff.answers.analysis import Analysis
from ampdiff.answers.base import Absent, Answer, OwnSummary, Record, Worded
from ampdiff.answers.check import Alert, Check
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
#: The options that say how a file is to be read, which a command takes all together or not at all.
FILE_OPTIONS = ("`--column`", "`--unit`", "`--rate`", "`--voltage`", "`--shunt`")
#: Keys whose values are the same everywhere, and so are listed once.
SHARED_CHOICES = {"verdict", "cause"}
BY_POWER = ("By power", "In its place, by power")
COMMANDS_INTRODUCTION = """\
An option with no description is one of the [shared options](#shared-options). A name in parentheses after an option is
what its [tool](tools.md) calls it. Each heading follows `ampdiff`, as in `ampdiff demo`."""
KEYS_INTRODUCTION = """\
These are the keys of `data` in each [answer](answers.md). A tool and a `Bench` method give the same keys as their
command. Each answer also has `warnings`, and a value that is unknown is null. `key[]` is a list, `key.*` an object
keyed by name, and `key?` is left out where it does not apply. † marks a key that is given where the figures are of
power rather than current. `session` is a session's id."""
TOOLS_INTRODUCTION = """\
Each tool gives an [answer](answers.md), and is listed only where the configuration can serve it. With two to eight
meters, each also has `read_power_<name>`. File tools are for the [agent](agent.md), or `ampdiff mcp --file-tools`.
A tool that has a [command](commands.md) is described there. `name?` is optional, and `name[]` takes a list."""
EFFECTS = {
    "read": "Tools that only read",
    "record": "Tools that record",
    "stop": "Tools that stop something",
    "hardware": "Tools that change hardware, with approval",
    "write": "Tools that write files, with approval",
}


def type_name(schema):
    if "items" in schema:
        return f"list of {type_name(schema['items'])}"
    return ", ".join(f"`{option}`" for option in schema.get("enum", ())) or schema["type"]


def one_line(text):
    return " ".join(text.split())


def tool_entry(tool):
    """Name a tool's parameters, and describe what its command's entry does not."""
    schema = Signature(tool, None).schema
    command = dict(commands()).get(f"ampdiff {tool.command}")
    described = {parameter.name for parameter in command.params} if command else set()
    names = []
    for name, spec in schema["properties"].items():
        marks = ("[]" if "items" in spec else "") + ("" if name in schema.get("required", ()) else "?")
        remarks = [type_name(spec)] if "enum" in spec else []
        if name not in described:
            remarks.append(spec["description"])
        names.append(f"`{name}{marks}`" + (f" ({'. '.join(remarks)})" if remarks else ""))
    purpose = f"`ampdiff {tool.command}`" if command else tool.description.split(". ")[0].rstrip(".")
    return f"- **`{tool.name}`**: {purpose}." + (f" Takes {', '.join(names)}." if names else "")


def tools_page():
    parts = ["# Tools", GENERATED, TOOLS_INTRODUCTION]
    entries = {effect: [] for effect in EFFECTS}
    for tool in every_tool():
        entries[tool.effect.value].append(tool_entry(tool))
    for effect, heading in EFFECTS.items():
        parts += [f"## {heading}", "\n".join(entries[effect])]
    return "\n\n".join(parts) + "\n"


def commands(group=None, path="ampdiff"):
    """Every command and group, by how it is typed."""
    if group is None:
        load_commands()
        group = app
    yield path, group
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, f"{path} {name}")


def spelling(parameter):
    if parameter.param_type_name == "argument":
        name = f"{parameter.name.upper()}…" if parameter.nargs == -1 else parameter.name.upper()
        return name if parameter.required else f"[{name}]"
    return ", ".join([*parameter.opts, *parameter.secondary_opts])


def options_by_command():
    """Map each command to its parameters' spellings, meanings, and names in its tool where those differ."""
    tools = {f"ampdiff {tool.command}": parameters_of(tool, "tool") for tool in every_tool()}
    found = {}
    for path, command in commands():
        found[path] = []
        for parameter in command.params:
            if getattr(parameter, "hidden", False):
                continue
            typed = spelling(parameter)
            is_plain = parameter.name.replace("_", "-") in typed.lower().strip("[]…-").split(", ")
            alias = "" if is_plain or parameter.name not in tools.get(path, ()) else f" (`{parameter.name}`)"
            found[path].append((f"`{typed}`", parameter.help or "", alias))
    return found


def commands_page():
    options = options_by_command()
    uses = Counter((typed, meaning) for each in options.values() for typed, meaning, _ in each)
    shared = {}
    for (typed, meaning), count in uses.most_common():
        if count > 1:
            shared.setdefault(typed, meaning)
    parts = ["# Commands", GENERATED, COMMANDS_INTRODUCTION, "## Shared options"]
    parts.append("\n".join(f"- {typed}: {shared[typed]}" for typed in sorted(shared)))
    parts.append(f"The **file options** are {', '.join(FILE_OPTIONS)}. These go with any command:")
    parts.append("\n".join(f"- {typed}: {meaning}" for typed, meaning, _ in options.pop("ampdiff")))
    for path, command in list(commands())[1:]:
        named = [typed + alias for typed, meaning, alias in options[path] if shared.get(typed) == meaning]
        if set(FILE_OPTIONS) <= set(named):
            named = [*(name for name in named if name not in FILE_OPTIONS), "the file options"]
        own = [
            f"- {typed}{alias}: {meaning}"
            for typed, meaning, alias in options[path]
            if shared.get(typed) != meaning
        ]
        about = one_line(command.help or "") + (f" Takes {', '.join(named)}." if named else "")
        parts += [f"## {path.removeprefix('ampdiff ')}", about, "\n".join(own)]
    return "\n\n".join(filter(None, parts)) + "\n"


def options_of(hint):
    """List the types that a hint allows."""
    if get_origin(hint) is Annotated:
        return options_of(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return [option for each in get_args(hint) for option in options_of(each)]
    return [hint]


def answer_sources():
    """Map each type of answer to the commands that give it, or else the tools or methods."""
    catalogue()  # this imports every type of answer
    answers = {kind.__name__: kind for kind in Answer.__subclasses__()}
    sources = {}
    for operation in [*built_in_operations(), *file_tools(), allow, trust, write_page]:
        command = operation.command and f"ampdiff {operation.command}"
        name = command or operation.tool or (operation.method and f"Bench.{operation.method}")
        for kind in options_of(get_type_hints(operation.function, localns=answers)["return"]):
            if kind is not Worded:
                sources.setdefault(kind, []).extend([f"`{name}`"] if name else [])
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


@cache
def keys_of(record):
    """Map each of a record's own keys to its type, the types that it allows, and its meaning."""
    keys = {}
    for key, hint in record.key_types().items():
        options = options_of(hint)
        (kind,) = (option for option in options if option not in (Absent, NoneType))
        marks = getattr(hint, "__metadata__", ())[::-1]
        keys[key] = kind, options, next((mark for mark in marks if isinstance(mark, str)), "")
    return keys


def key_rows(record, prefix=""):
    """Give the path, type, optionality and meaning of each key, with those of the records inside it."""
    for key, (kind, options, meaning) in keys_of(record).items():
        name, inner, reach = value_type(kind)
        yield prefix + key, f"{name} or null" if NoneType in options else name, Absent in options, meaning
        if inner:
            yield from key_rows(inner, f"{prefix}{key}{reach}.")


class KeysPage:
    """Describes each record once: where it is used, or under a heading of its own if that is in several places."""

    def __init__(self):
        self.sources = answer_sources()
        self.uses = Counter()
        self.choices = {}
        for kind in self.sources:
            self.count(kind)
        self.headed = [*self.sources]
        self.headed += [kind for kind, count in self.uses.items() if count > 1 and kind not in self.sources]

    def count(self, record):
        self.uses[record] += 1
        if self.uses[record] > 1:
            return
        for base in filter(is_record, record.__bases__):
            if keys_of(base) and base is not Answer:
                self.count(base)
        for key, (kind, _, _) in self.own_keys(record, filter(is_record, record.__bases__)).items():
            name, inner, _ = value_type(kind)
            if inner:
                self.count(inner)
            elif key in SHARED_CHOICES:
                self.choices.setdefault(key, name)

    @staticmethod
    def own_keys(record, bases):
        inherited = [keys_of(base) for base in bases]
        return {
            key: about
            for key, about in keys_of(record).items()
            if not any(keys.get(key) == about for keys in inherited)
        }

    @staticmethod
    def link(record):
        return f"[{record.__name__}](#{record.__name__.lower()})"

    def describe(self, record, depth=0):
        """Give a record's keys as a sentence, and then a list of the records inside it."""
        bases = [base for base in record.__bases__ if base in self.headed]
        plain = [f"{self.link(base)}'s keys" for base in bases]
        nested = []
        for key, (kind, options, meaning) in self.own_keys(record, bases).items():
            name, inner, reach = value_type(kind)
            reach = "[]" if name.startswith("list") else reach
            typed = f"`{key}{reach}{'?' if Absent in options else ''}`{'†' if meaning in BY_POWER else ''}"
            remarks = [] if meaning in ("", "The session's id", *BY_POWER) else [meaning]
            if get_origin(kind) is Literal and self.choices.get(key) != name:
                remarks.insert(0, name)
            if inner in self.headed:
                remarks.insert(0, self.link(inner))
            typed += f" ({'. '.join(remarks)})" if remarks else ""
            if inner and inner not in self.headed:
                nested.append(f"\n{'  ' * depth}- {typed}: {self.describe(inner, depth + 1)}")
            else:
                plain.append(typed)
        sentence = f"{', '.join(plain)}." if plain else ""
        return sentence + ("\n" if nested and not depth else "") + "".join(nested)

    def text(self):
        shared = [f"A `{key}` is one of {name}." for key, name in self.choices.items()]
        parts = ["# Keys of data", GENERATED, KEYS_INTRODUCTION, " ".join(shared)]
        for kind in self.headed:
            parts.append(f"## {kind.__name__}")
            if names := self.sources.get(kind):
                names = ", ".join(dict.fromkeys(names)).replace("`ampdiff ", "`")
                parts.append(f"From {names}. {one_line(kind.__doc__)}")
            parts.append(self.describe(kind).strip())
        return "\n\n".join(parts) + "\n"


def keys_page():
    return KeysPage().text()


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
