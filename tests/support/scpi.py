"""SCPI instruments on a loopback socket, each with a resistor on every channel."""

import re
import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass

_NUMBER = r"(?P<value>[-+.\de]+)"
_AT = r" \(@(?P<channel>\d)\)"
_SOURCE = {
    r"SOUR:VOLT\?": "{set_v:.3f}",
    r"SOUR:CURR\?": "{limit_a:.3f}",
    rf"SOUR:VOLT {_NUMBER}": "=set_v",
    rf"SOUR:CURR {_NUMBER}": "=limit_a",
    r"OUTP (?P<value>ON|OFF|1|0)": "=on",
    r"OUTP\?": "{on:d}",
    r"INST:NSEL (?P<value>\d)": "=selected",
}
_KEITHLEY = {
    r"SOUR:FUNC\?": "{function}",
    "SENS:FUNC 'CURR'": "",
    r"OUTP (?P<value>ON|OFF)": "=on",
    r"OUTP\?": "{on:d}",
}

#: By profile: the identity, the number of channels, and a reply or an assignment for each command.
DIALECTS = {
    "rigol-dp800": (
        "RIGOL TECHNOLOGIES,DP832,DP8A000001,00.01.16",
        3,
        _SOURCE
        | {
            r"MEAS:VOLT\?": "{volts:.4f}",
            r"MEAS:CURR\?": "{amperes:.4f}",
            r"OUTP\?": "{word}",
            r"OUTP:MODE\?": "{mode}",
            "SYST:LOCAL": "",
        },
    ),
    "siglent-spd": (
        "Siglent Technologies,SPD3303X,SPD3X000001,1.01.01.02.05,V3.0",
        2,
        {
            r"MEAS:VOLT\? CH(?P<channel>\d)": "{volts:.3f}",
            r"MEAS:CURR\? CH(?P<channel>\d)": "{amperes:.3f}",
            r"CH(?P<channel>\d):VOLT\?": "{set_v:.3f}",
            r"CH(?P<channel>\d):CURR\?": "{limit_a:.3f}",
            rf"CH(?P<channel>\d):VOLT {_NUMBER}": "=set_v",
            rf"CH(?P<channel>\d):CURR {_NUMBER}": "=limit_a",
            r"OUTP CH(?P<channel>\d),(?P<value>ON|OFF)": "=on",
            r"SYST:STAT\?": "{status:#x}",
        },
    ),
    "keysight-e363xx": (
        "Keysight Technologies,E36312A,MY00000001,2.1.0-1.0.4-1.12",
        3,
        {
            rf"MEAS:VOLT\?{_AT}": "{volts:+.8E}",
            rf"MEAS:CURR\?{_AT}": "{amperes:+.8E}",
            rf"VOLT\?{_AT}": "{set_v:+.8E}",
            rf"CURR\?{_AT}": "{limit_a:+.8E}",
            rf"VOLT {_NUMBER},{_AT}": "=set_v",
            rf"CURR {_NUMBER},{_AT}": "=limit_a",
            rf"OUTP (?P<value>1|0),{_AT}": "=on",
            rf"OUTP\?{_AT}": "{on:d}",
            r"STAT:QUES:INST:ISUM(?P<channel>\d):COND\?": "{condition:+d}",
            "SYST:LOC": "",
        },
    ),
    "rs-ngx": (
        "Rohde&Schwarz,NGM202,3638.4472k03/100001,03.068",
        2,
        _SOURCE | {r"READ\?": "{both_or_nan}"},
    ),
    "keysight-34465a": (
        "Keysight Technologies,34465A,MY00000001,A.03.01",
        1,
        {rf"CONF:CURR:DC {_NUMBER}": "", r"READ\?": "{amperes:+.8E}"},
    ),
    "keithley-2400": (
        "KEITHLEY INSTRUMENTS INC.,MODEL 2400,0000001,C32",
        1,
        _KEITHLEY
        | {
            "FORM:ELEM VOLT,CURR,RES,TIME,STAT": "",
            "SENS:FUNC:CONC (?P<value>ON)": "=concurrent",
            "SENS:FUNC (?P<value>'VOLT','CURR')": "=senses",
            r"READ\?": "{sensed_v:+E},{amperes:+E},+9.910000E+37,+1.234000E+02,+2.150800E+04",
            r"SOUR:VOLT\?": "{set_v:+E}",
            rf"SOUR:VOLT {_NUMBER}": "=set_v",
            r"SENS:CURR:PROT\?": "{limit_a:+E}",
            rf"SENS:CURR:PROT {_NUMBER}": "=limit_a",
            r"SENS:CURR:PROT:TRIP\?": "{limiting:d}",
        },
    ),
    "keithley-2450": (
        "KEITHLEY INSTRUMENTS,MODEL 2450,04000001,1.7.12b",
        1,
        _KEITHLEY
        | {
            r"\*LANG\?": "SCPI",
            r"READ\?": "{amperes:E}",
            r"SOUR:VOLT:LEV\?": "{set_v}",
            rf"SOUR:VOLT:LEV {_NUMBER}": "=set_v",
            r"SOUR:VOLT:ILIM\?": "{limit_a}",
            rf"SOUR:VOLT:ILIM {_NUMBER}": "=limit_a",
            r"SOUR:VOLT:ILIM:TRIP\?": "{limiting:d}",
        },
    ),
}
DIALECTS["siglent-spd-10ma"] = (
    "Siglent Technologies,SPD3303X-E,SPD3X000002,1.01.01.02.05,V3.0",
    *DIALECTS["siglent-spd"][1:],
)


@dataclass
class Channel:
    ohms: float = 100.0
    on: bool = True
    set_v: float = 5.0
    limit_a: float = 1.0
    concurrent: str = "OFF"
    senses: str = "'CURR'"

    @property
    def limiting(self):
        return self.on and self.set_v / self.ohms > self.limit_a


class Instrument:
    """`fault` is None, "silent" or "garbled". `replies` replaces the reply to a command, `ignored` commands
    do nothing, and the reply to `late` is held back until the next query, on whichever connection."""

    def __init__(self, profile):
        self.identity, count, self._dialect = DIALECTS[profile]
        self.channels = [Channel() for _ in range(count)]
        self.selected, self.function, self.most_v = 1, "VOLT", 30
        self.fault, self.late, self.replies, self.ignored = None, None, {}, set()
        self.commands, self.errors, self.powered_at, self.port = [], [], [], 0
        self._unsent, self._sockets, self._server, self._lock = [], [], None, threading.Lock()

    @property
    def resource(self):
        return f"TCPIP::127.0.0.1::{self.port}::SOCKET"

    def plug_in(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.instrument, self.port = self, self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def unplug(self):
        self._server.shutdown()
        self._server.server_close()
        while self._sockets:
            with suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    __enter__ = plug_in

    def __exit__(self, *error):
        self.unplug()

    def hear(self, line):
        """The bytes that it sends back."""
        with self._lock:
            self.commands.append(command := line.decode().removesuffix("\n").removeprefix(":"))
            if self.fault or command in self.ignored:
                return b"\xff\x1b[2J\n" if self.fault == "garbled" and "?" in command else b""
            if not (reply := self.replies.get(command) or self._obey(command)):
                return b""
            self._unsent.append(reply)
            if command == self.late:
                self.late = None
                return b""
            replies, self._unsent = self._unsent, []
            return "\n".join([*replies, ""]).encode()

    def _obey(self, command):
        if command == "*IDN?":
            return self.identity
        if command == "SYST:ERR?":
            return self.errors.pop(0) if self.errors else '+0,"No error"'
        for pattern, action in self._dialect.items():
            if match := re.fullmatch(pattern, command):
                channel = self.channels[int(match.groupdict().get("channel", self.selected)) - 1]
                if action.startswith("="):
                    return self._assign(channel, action[1:], match["value"])
                if command == "READ?" and "KEITHLEY" in self.identity and not channel.on:
                    break
                return action.format(**self._state(channel))
        return self.errors.append(f'-113,"Undefined header;{command}"')

    def _assign(self, channel, name, text):
        if name == "on":
            channel.on = text in ("ON", "1")
            self.powered_at += [(channel.set_v, channel.limit_a)] * channel.on
        elif name in ("concurrent", "senses"):
            setattr(channel, name, text)
        elif float(text) > {"selected": len(self.channels), "set_v": self.most_v}.get(name, 5):
            self.errors.append('-222,"Data out of range"')
        elif name == "selected":
            self.selected = int(text)
        else:
            setattr(channel, name, float(text))

    def _state(self, channel):
        amperes = min(channel.set_v / channel.ohms, channel.limit_a) * channel.on
        volts = amperes * channel.ohms
        measures_volts = channel.concurrent == "ON" and "VOLT" in channel.senses
        return vars(channel) | {
            "sensed_v": volts if measures_volts else channel.set_v,
            "both_or_nan": f"{volts:E},{amperes:E}" if channel.on else "NaN,NaN",
            "amperes": amperes,
            "volts": volts,
            "word": "ON" if channel.on else "OFF",
            "limiting": channel.limiting,
            "mode": "CC" if channel.limiting else "CV",
            "condition": 1 if channel.limiting else 2 * channel.on,
            "status": sum((each.limiting | each.on << 4) << n for n, each in enumerate(self.channels)),
            "function": self.function,
        }


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.instrument._sockets.append(self.connection)
        with suppress(OSError):
            for line in self.rfile:
                self.wfile.write(self.server.instrument.hear(line))
