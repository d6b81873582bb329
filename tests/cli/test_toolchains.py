"""`init` writes the commands of each kind of project, and `doctor` checks that they can start."""

import json
import shlex
import sys
import tomllib

import pytest
from support.answers import said
from support.bench import STEADY
from support.firmware import Firmware

from ampdiff.live.device_table import device_table
from ampdiff.project.settings.device import DeviceSettings
from ampdiff.toolchains.base import split_command

IDF_LISTS = "# project(old)\ninclude($ENV{IDF_PATH}/tools/cmake/project.cmake)\nproject(meter-tag)\n"
PRESETS = [
    {"name": "base", "hidden": True, "binaryDir": "${sourceDir}/out/${presetName}"},
    {"name": "app", "inherits": "base"},
]
#: The files of a project in a folder named `tag`; then its build, flash and image.
PROJECTS = {
    "platformio": (
        {
            "platformio.ini": "[platformio]\ndefault_envs = c3 ; usual\n[env:uno]\n[env:c3]\n",
            "CMakeLists.txt": IDF_LISTS,
        },
        "pio run -e c3",
        "pio run -e c3 -t upload --upload-port COM7",
        ".pio/build/c3/firmware.elf",
    ),
    "platformio with a probe": (
        {
            "platformio.ini": "[platformio]\nextra_configs = *.ini\n[st]\nupload_protocol = stlink\n",
            "more.ini": "[env:l4]\r\nextends = st\r\ntargets = upload, monitor\r\n",
        },
        "pio run -e l4 -t buildprog",
        "pio run -e l4 -t upload",
        ".pio/build/l4/firmware.elf",
    ),
    "esp-idf": (
        {"CMakeLists.txt": IDF_LISTS, "sdkconfig.defaults": 'CONFIG_IDF_TARGET="esp32c3"\n'},
        "idf.py build",
        "idf.py -p COM7 flash",
        "build/meter-tag.bin",
    ),
    "zephyr": (
        {
            "prj.conf": "",
            "CMakeLists.txt": "",
            "build/CMakeCache.txt": "CACHED_BOARD:STRING=nrf52dk/nrf52832\n",
        },
        "west build -b nrf52dk/nrf52832 -p auto -d build",
        "west flash -d build",
        "build/zephyr/zephyr.elf",
    ),
    "zephyr with sysbuild": (
        {"app/prj.conf": "", "app/sysbuild.conf": "", "../.west/config": "[build]\nboard = xiao_esp32c3\n"},
        "west build -b xiao_esp32c3 -p auto -d build --sysbuild app",
        "west flash -d build --esp-device COM7",
        "build/app/zephyr/zephyr.elf",
    ),
    "arduino": (
        {"tag.ino": "", "sketch.yaml": "default_fqbn: arduino:avr:uno\n"},
        "arduino-cli compile --fqbn arduino:avr:uno --output-dir build",
        "arduino-cli upload --fqbn arduino:avr:uno --port COM7 --input-dir build",
        "build/tag.ino.elf",
    ),
    "arduino with a profile": (
        {"Blink/Blink.ino": "", "Blink/sketch.yaml": "profiles:\n  nano:\n    fqbn: arduino:avr:nano\n"},
        "arduino-cli compile --profile nano --output-dir build Blink",
        "arduino-cli upload --profile nano --port COM7 --input-dir build Blink",
        "build/Blink.ino.elf",
    ),
    "luatos": (
        {"lua/main.lua": 'PROJECT = "tag"\nsys.run()\n', "core.soc": ""},
        "",
        "luatos-cli flash run --soc core.soc --port COM7 --script lua",
        None,
    ),
    "cmake with presets": (
        {
            "CMakeLists.txt": "project(tag C)\nadd_executable(${PROJECT_NAME}.elf a.c)\nadd_custom_target(flash)",
            "CMakePresets.json": json.dumps({"configurePresets": PRESETS}),
        },
        "cmake --preset app; cmake --build out/app",
        "cmake --build out/app --target flash",
        "out/app/tag.elf",
    ),
    "cmake": (
        {"CMakeLists.txt": "add_executable(tag a.c)", "cmake/avr.cmake": "set(CMAKE_SYSTEM_NAME Generic)"},
        "cmake -S . -B build -DCMAKE_TOOLCHAIN_FILE=cmake/avr.cmake; cmake --build build",
        "",
        None,
    ),
    "make": (
        {"Makefile": "OUT := out\nNAME = $(OUT)/tag\n$(NAME).hex: a.c\nflash:\n\tavrdude -P $(PORT)\n"},
        "make",
        "make flash PORT=COM7",
        "out/tag.hex",
    ),
    "make that flashes by default": (
        {"Makefile": "upload: a.bin\na.bin: a.c\n"},
        "make a.bin",
        "make upload",
        "a.bin",
    ),
}


def written(folder, files, **given):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    table = device_table(folder.resolve(), given, [], lambda need: need.stated)
    return DeviceSettings.model_validate(tomllib.loads(table.text).get("device", {})), table


@pytest.mark.parametrize("kind", PROJECTS)
def test_the_commands_come_from_the_projects_own_files(tmp_path, kind):
    files, *expected = PROJECTS[kind]
    device, _ = written(tmp_path / "tag", files, port="COM7")
    commands = ["; ".join(map(shlex.join, steps)) for steps in (device.build_steps, device.flash_steps)]
    assert [*commands, device.image] == expected
    assert device.env == ({"IDF_TARGET": "esp32c3"} if kind == "esp-idf" else {})


def test_nothing_is_guessed_and_nothing_is_flashed_that_cannot_be_built(tmp_path):
    device, table = written(tmp_path, {"CMakeLists.txt": IDF_LISTS}, port="COM7")
    assert not device.model_fields_set
    assert "replace <BOARD> with the chip" in said(list(table.caveats))
    device, table = written(tmp_path, {}, board="esp32s3")
    assert (device.build, device.flash) == (["idf.py", "build"], None)
    assert '# flash = ["idf.py", "-p", "<PORT>", "flash"]' in table.text


@pytest.mark.parametrize(
    "files",
    [
        {"platformio.ini": "no section\n\0"},
        {"platformio.ini": '[env:a"\x7f]\nextends = env:a"\x7f\n[platformio]\nextra_configs = /a, **b'},
        {"CMakeLists.txt": "", "CMakePresets.json": '{"configurePresets": [1]}'},
        {
            "CMakeLists.txt": "",
            "CMakePresets.json": '{"configurePresets": [{"name": "a\\nb", "inherits": "a\\nb"}]}',
        },
        {"Makefile": "A = $(A)$(A)\n$(A).elf:\n"},
    ],
)
def test_a_broken_project_still_gets_a_file_that_loads(tmp_path, files):
    device, table = written(tmp_path, files)
    assert (device.flash, bool(table.caveats)) == (None, True)


def test_ignored_secrets_are_copied_and_generated_files_are_not(bench, program):
    program("git")
    ignored = {"src/secrets.h": "", "src/version.h": "", "sdkconfig": "", "build/keys.h": ""}
    Firmware(bench).commit("Ignore", {".gitignore": "*.h\nsdkconfig\nbuild/\n"})
    device, _ = written(bench.folder, ignored | {"CMakeLists.txt": IDF_LISTS, "src/main.c": ""})
    assert device.copied == ["src/secrets.h"]


def test_a_typed_command_keeps_its_quoted_words_and_backslashes():
    assert split_command(r'C:\bin\ocd -c "program a.elf exit"') == [r"C:\bin\ocd", "-c", "program a.elf exit"]


def test_doctor_names_each_command_that_cannot_start_and_runs_none(bench):
    marks = [sys.executable, "-c", "open('ran', 'w')"]
    keys = f'build = {json.dumps([marks, ["no-such-compiler"]])}\nflash = ["out/flasher"]\ncopy = ["lost.h"]'
    bench.configure(f"{STEADY}[device]\n{keys}\n[device.modes.on]\ncommand = {json.dumps(marks)}\n")
    answer = bench.json("doctor", "--for", "1s")
    found = {row["key"]: row["problem"] and row["problem"]["code"] for row in answer["data"]["commands"]}
    assert found == {"build": "cannot_start", "flash": None, "modes.on.command": None, "copy": "bad_config"}
    assert "no-such-compiler cannot be started" in answer["summary"]
    assert not (bench.folder / "ran").exists()
