"""Built-in families. Each is what a user could write in a `[meters.NAME]` table."""

from typing import Any

_SOURCE = {
    "set_voltage": ":SOUR:VOLT {value}",
    "get_voltage": ":SOUR:VOLT?",
    "set_current_limit": ":SOUR:CURR {value}",
    "get_current_limit": ":SOUR:CURR?",
    "switch_on": ":OUTP ON",
    "switch_off": ":OUTP OFF",
    "is_on": {"query": ":OUTP?"},
}
_KEITHLEY = _SOURCE | {
    # Changing what it sources could harm the target, so that is left to the user.
    "requires": {":SOUR:FUNC?": "VOLT"},
    "measures_only_when_on": True,
}
_SIGLENT = {
    "pause_s": 0.1,
    "interval_s": 0.5,
    "measure": {"MEAS:VOLT? CH{channel}": ["voltage"], "MEAS:CURR? CH{channel}": ["current"]},
    "set_voltage": "CH{channel}:VOLT {value}",
    "get_voltage": "CH{channel}:VOLT?",
    "set_current_limit": "CH{channel}:CURR {value}",
    "get_current_limit": "CH{channel}:CURR?",
    "switch_on": "OUTP CH{channel},ON",
    "switch_off": "OUTP CH{channel},OFF",
    "is_on": {"query": "SYST:STAT?", "bits": [4, 5], "hexadecimal": True},
    "is_limiting": {"query": "SYST:STAT?", "bits": [0, 1], "hexadecimal": True},
    "ratings": {"SPD1168": [(16, 8)], "SPD1305": [(30, 5)], "SPD3303": [(32, 3.2), (32, 3.2)]},
}

PROFILES: dict[str, dict[str, Any]] = {
    "rigol-dp800": _SOURCE
    | {
        "model": "Rigol DP800",
        "idn": r"RIGOL TECHNOLOGIES,\s*DP8",
        "resolution_a": 1e-3,
        "select": ":INST:NSEL {channel}",
        "measure": {":MEAS:VOLT?": ["voltage"], ":MEAS:CURR?": ["current"]},
        "is_limiting": {"query": ":OUTP:MODE?", "yes": ["CC"], "no": ["CV", "UR"]},
        "release": "SYST:LOCAL",
        "ratings": {"DP832": [(30, 3), (30, 3), (5, 3)]},
    },
    "siglent-spd": _SIGLENT
    | {"model": "Siglent SPD", "idn": r"[^,]*,\s*SPD(1\d{3}X|3303X(?!-?E))", "resolution_a": 1e-3},
    "siglent-spd-10ma": _SIGLENT
    | {"model": "Siglent SPD3303X-E or SPD3303C", "idn": r"[^,]*,\s*SPD3303(X-?E|C)", "resolution_a": 1e-2},
    "keysight-e363xx": {
        "model": "Keysight E363xx",
        # The older E3631A to E3634A take no channel lists.
        "idn": r"(Keysight|Agilent)[^,]*,\s*E3631[1-3]A",
        "resolution_a": 1e-3,
        "measure": {"MEAS:VOLT? (@{channel})": ["voltage"], "MEAS:CURR? (@{channel})": ["current"]},
        "set_voltage": "VOLT {value}, (@{channel})",
        "get_voltage": "VOLT? (@{channel})",
        "set_current_limit": "CURR {value}, (@{channel})",
        "get_current_limit": "CURR? (@{channel})",
        "switch_on": "OUTP 1, (@{channel})",
        "switch_off": "OUTP 0, (@{channel})",
        "is_on": {"query": "OUTP? (@{channel})"},
        "is_limiting": {"query": ":STAT:QUES:INST:ISUM{channel}:COND?", "bits": [0, 0, 0]},
        "release": "SYST:LOC",
        # The E36311A's third channel is negative, and is left out.
        "ratings": {
            "E36311": [(6.18, 5.15), (25.75, 1.03)],
            "E36312": [(6.18, 5.15), (25.75, 1.03), (25.75, 1.03)],
        },
    },
    "rs-ngx": _SOURCE
    | {
        "model": "R&S NGx",
        # The NGE100B, for one, takes other commands.
        "idn": r"Rohde\s*&\s*Schwarz,\s*NG[LMU]\d",
        "resolution_a": 1e-5,
        "select": "INST:NSEL {channel}",
        "measure": {"READ?": ["voltage", "current"]},
        # A channel that is off reads NaN.
        "measures_only_when_on": True,
        "switch_on": "OUTP 1",
        "switch_off": "OUTP 0",
        "ratings": {"NG[LM]201": [(20, 6)], "NG[LM]202": [(20, 6), (20, 6)], "NGU[24]01": [(20, 8)]},
    },
    "keysight-34465a": {
        "model": "Keysight 34465A",
        "idn": r"(Keysight|Agilent)[^,]*,\s*344[67]\dA",
        "prepare": ["CONF:CURR:DC {range_a}"],
        "measure": {"READ?": ["current"]},
    },
    "keithley-2400": _KEITHLEY
    | {
        "model": "Keithley 2400",
        "idn": r"KEITHLEY[^,]*,\s*MODEL 24[0-4]",
        # Unless voltage is measured too, its field only repeats the setting.
        "prepare": [":SENS:FUNC:CONC ON", ":SENS:FUNC 'VOLT','CURR'", ":FORM:ELEM VOLT,CURR,RES,TIME,STAT"],
        "measure": {":READ?": ["voltage", "current", "", "", ""]},
        "set_current_limit": ":SENS:CURR:PROT {value}",
        "get_current_limit": ":SENS:CURR:PROT?",
        "is_limiting": {"query": ":SENS:CURR:PROT:TRIP?"},
        "ratings": {"MODEL 2400": [(210, 1.05)]},
    },
    "keithley-2450": _KEITHLEY
    | {
        "model": "Keithley 2450",
        "idn": r"KEITHLEY[^,]*,\s*MODEL 2450",
        "requires": {"*LANG?": "SCPI", ":SOUR:FUNC?": "VOLT"},
        "prepare": [":SENS:FUNC 'CURR'"],
        "measure": {":READ?": ["current"]},
        "set_voltage": ":SOUR:VOLT:LEV {value}",
        "get_voltage": ":SOUR:VOLT:LEV?",
        "set_current_limit": ":SOUR:VOLT:ILIM {value}",
        "get_current_limit": ":SOUR:VOLT:ILIM?",
        "is_limiting": {"query": ":SOUR:VOLT:ILIM:TRIP?"},
        "ratings": {"MODEL 2450": [(210, 1.05)]},
    },
}
