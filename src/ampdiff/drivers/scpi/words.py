"""Tells what a SCPI line may do to an instrument's output, as far as its words show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

#: `level` sets a voltage or a current, or recalls a state that has them. `switch` turns an output on or off.
Kind = Literal["harmless", "level", "switch", "unknown"]

_HEADER = re.compile(r"[\w:*.{}]*\??")
_CHANNEL = re.compile(r"\(@[\d{}a-z,: ]*\)|\b(CH|OUT|OUTP|OUTPUT)(\d|\{channel\})|\{channel\}(?=\s*,)", re.I)
#: Keithley's script language asks by printing. Only a measurement or a plain attribute is known to be a question.
_SCRIPT_QUERY = re.compile(r"print\(\s*([\w.]+\.measure\.\w+\(\)|[\w.]+)\s*\)", re.I)
#: Subsystems that only set how an instrument measures, triggers or talks, by the start of their header.
_MEASURING = re.compile(
    r"\*(CLS|WAI|OPC|TRG|ESE|SRE)$|(CONF|SENS|FORM|TRIG|INIT|ABOR|SAMP|CALC|DISP|FUNC|AVER|ZERO|RATE|TRAC)"
    r"|INST\w*(:N?SEL\w*)?$|SYST\w*:(REM|LOC|RWL|BEEP|AZER|LFR|HEAD)|(LOCAL|REMOTE)$|[\w.]+\.MEASURE\."
    r"|(VOLT|CURR|POW)\w*(:[AD]C)?:(RANG|NPLC|APER|ZERO|AZER|AVER|RES|TERM)|VOLT\w*:PROT"
)
_LEVEL = re.compile(r"\*R(ST|CL)|SYST\w*:PRES|VOLT|CURR|APPL|[VIU]SET|^[VIU]\d*$|\.SOURCE\.L|RECALL")
#: The script language needs no semicolon, so a second command may follow the first after a space.
_ONE_SCRIPT_COMMAND = re.compile(r"[\w.]+\s*(=\s*[-+\w.{}]+|\(\))")
#: A number that is written on to its command, as in `VSET1:30` or `SV30`. One digit may be a channel.
_JOINED_NUMBER = re.compile(r":\d|\d[\d.]")
_SWITCH = re.compile(r"^(OUT|OP(\d|ALL))|\.SOURCE\.OUTPUT")


@dataclass(frozen=True)
class Statement:
    """One command of a line. Semicolons join several."""

    text: str

    @property
    def header(self) -> str:
        header = _HEADER.match(self.text)
        assert header is not None
        return header[0].replace("{channel}", "1").lstrip(":").upper()

    @property
    def arguments(self) -> list[str]:
        """Those that are not a channel."""
        rest = _CHANNEL.sub("", _HEADER.sub("", self.text, count=1))
        return re.findall(r"[^\s,=()]+", rest)

    @property
    def kind(self) -> Kind:
        header = self.header
        if _SCRIPT_QUERY.fullmatch(self.text) or (header.endswith("?") and not _JOINED_NUMBER.search(header)):
            return "harmless"
        if ".MEASURE." in header and not _ONE_SCRIPT_COMMAND.fullmatch(self.text):
            return "level"
        # A source meter keeps its current limit under SENS.
        if _MEASURING.match(header) and not re.search(r"CURR\w*(:DC)?:PROT", header):
            return "harmless"
        if _LEVEL.search(header):
            return "level"
        return "switch" if _SWITCH.search(header) else "unknown"

    @property
    def has_number(self) -> bool:
        in_arguments = any(re.search(r"\d|\{|^MAX", argument, re.I) for argument in self.arguments)
        return in_arguments or bool(_JOINED_NUMBER.search(self.header))

    @property
    def sets(self) -> Literal["voltage", "current"] | None:
        """Tell which level it sets, where its header shows that."""
        if re.search(r"CURR|ISET|ILIM|LIMITI|LEVELI|^I\d*$", self.header):
            return "current"
        return "voltage" if re.search(r"VOLT|[VU]SET|APPL|LEVELV|^[VU]\d*$", self.header) else None

    @property
    def takes_only_value(self) -> bool:
        """Whether its one number is the `{value}` that the limits were checked on."""
        if self.header.endswith(":{VALUE}"):
            return not self.arguments
        numbers = [argument for argument in self.arguments if re.search(r"\d|\{|^MAX", argument, re.I)]
        return len(numbers) == 1 and re.fullmatch(r"\{value\}[VA]?", numbers[0]) is not None


def statements(line: str) -> Iterator[Statement]:
    return (Statement(part.strip()) for part in line.split(";") if part.strip())
