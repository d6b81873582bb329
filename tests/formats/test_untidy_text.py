"""Text that a logger, a terminal or a spreadsheet has left in a state."""

import gzip
import json

import pytest
from pytest import approx
from support.captures import load, refusal, table

MILLIAMPS = [1.5, 2.25, 12.5, 0.75]
CLEAN = table("time_s,current_mA", range(4), MILLIAMPS)


def assert_right(loaded):
    assert loaded.times == approx(range(4))
    assert loaded.column() * 1000 == approx(MILLIAMPS)


def rows(line):
    """A row a second. `line` is given the second as `t`, and the current as `ma`."""
    return "".join(line.format(t=t, ma=ma) + "\n" for t, ma in enumerate(MILLIAMPS))


def wrapped(text):
    return "".join('"' + line.replace('"', '""') + '"\n' for line in text.splitlines())


ESP_IDF = rows("I ({t}300) ina: Current: {ma} mA")
BOOT = "rst:0x1 (POWERON_RESET),boot:0x13\nI (29) boot: ESP-IDF v5.1 2nd stage bootloader\n"
READ = {
    "wrapped": wrapped(CLEAN),
    "wrapped, with quotes inside": wrapped('"time_s","current_mA"\n' + rows('"{t}","{ma}"')),
    "wrapped, with empty cells": wrapped(CLEAN).replace("\n", ";;\n"),
    "wrapped german": "Messung\n" + wrapped(CLEAN.replace(",", ";").replace(".", ",")),
    "wrapped, with no header": wrapped(rows("{t} s,{ma} mA")),
    "one column of quoted decimals": wrapped("Rate: 1 Hz\nCurrent, mA\n" + rows("{ma}").replace(".", ",")),
    "dotted times": "time,current_mA\n" + rows("09.15.0{t},{ma}"),
    "dotted times with decimals": "time;current_mA\n" + rows("09.10.0{t},500;{ma}"),
    "dotted times that are no days": "time,current_mA\n" + rows("09.10.4{t},{ma}"),
    "dashed times": "time,current_mA\n" + rows("09-15-0{t},{ma}"),
    "dotted times beside a date": "Date,Time,current_mA\n" + rows("14.03.24,09.10.1{t},{ma}"),
    "esp-idf": ESP_IDF,
    "esp-idf in colour": "".join(f"\x1b[0;32m{line}\x1b[0m\n" for line in (BOOT + ESP_IDF).splitlines()),
    "esp-idf with a header": BOOT + "I (90) ina: n,current_mA\n" + rows("I ({t}300) ina: {t},{ma}"),
    "esp-idf with a plain header": "current_mA\n" + rows("I (09:15:0{t}.000) ina: {ma}"),
    "esp-idf with a clock of its own": "I (9) ina: t_s,i_ma\n" + rows("I (1{t}0) ina: {t},{ma}"),
    "esp-idf among other tags": rows("I ({t}300) ina: {ma} mA\nW ({t}400) wifi: lost 3 beacons"),
    "esp-idf around a plain table": BOOT + CLEAN.replace("\n2,", "\nI (1500) heap: 7,4096\n2,"),
    "zephyr": rows("[00:00:0{t}.250,000] <inf> ina: {ma} mA"),
    "serial monitor with a plain header": "n,current_mA\n" + rows("09:15:0{t}.000 -> {t},{ma}"),
    "a header again, and no clock": "Rate: 1 Hz\ncurrent_mA\n" + rows("{ma}\ncurrent_mA"),
    "a message among the numbers": CLEAN.replace("\n2,", "\nwarning,Overcurrent at 5 A\n2,"),
    "spaces, a date and a time": "Date Time current_mA u_V\n" + rows("2024-03-14 09:15:0{t} {ma} 3.3"),
    "spaces, and a time after a number": "u_V time current_mA\n" + rows("3.31 09:15:0{t} {ma}"),
    "spaces, and a spare column": "time_s current_mA note\n" + rows("{t} {ma}"),
    "spaces and decimal commas": "u_V time_s i_mA\n" + rows("3.3 {t}.0 {ma}").replace(".", ","),
    "a title that names quantities": "Current (mA) over time\ntime_s,CH 1 current (mA)\n" + rows("{t},{ma}"),
    "one column filled": "Rate: 1 Hz\ncurrent_mA;note\n" + rows("{ma}").replace(".", ","),
}


@pytest.mark.parametrize("name", READ)
def test_it_reads_as_the_clean_table_does(file, name):
    assert_right(load(file(READ[name])))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + "\0" * 300_000,
        CLEAN + "4,1" + "\0" * 500,
        CLEAN.replace("\n2,", "\n" + "\0" * 300_000 + "2,"),
        CLEAN.replace("\n2,", "\n1.5,1" + "\0" * 512 + "7\n2,"),
        "\n" + "\0" * 512 + CLEAN,
        CLEAN.replace("_mA", "_mA" + "\0" * 8),
        rows('{{"t_s": {t}, "i_ma": {ma}}}') + '{"t_s": 4, "i' + "\0" * 300_000,
    ],
    ids=range(7),
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_nuls_and_the_lines_that_they_cut_are_left_out(file, text, encoding):
    assert_right(loaded := load(file(text, encoding=encoding)))
    assert "NUL bytes" in loaded.warnings


def test_a_logs_tags_are_not_mixed(file):
    path = file(rows("I ({t}300) mcu: {ma} mA\nI ({t}301) radio: 500 mA"))
    assert "--column series=mcu" in refusal(path).hint
    assert_right(loaded := load(path, columns={"series": "mcu"}))
    assert "tag 'mcu'" in loaded.warnings


def test_what_may_be_a_time_or_a_date_needs_a_flag(file):
    path = file("time,current_mA\n" + rows("09.10.1{t},{ma}"))
    assert "--unit time=s" in refusal(path).hint
    assert_right(load(path, units={"time": "s"}))
    assert load(path, units={"date": "ymd"}).capture.duration_s == 4 * 86400


def test_dotted_days_are_not_read_as_seconds_or_years(file):
    assert load(file("date,i_ma\n" + rows("1{t}.03.24,{ma}"))).capture.duration_s == 4 * 86400
    assert "--unit date=ymd" in refusal(file("date,i_ma\n" + rows("24.03.1{t},{ma}"))).hint


def test_shift_jis_is_read_by_its_units_or_refused_with_the_cause(file):
    assert_right(load(file("時間(s),電流(mA)\n" + rows("{t},{ma}"), encoding="cp932")))
    hint = refusal(file("時間(秒),電流(μA)\n" + rows("{t},{ma}"), encoding="cp932")).hint
    assert "Shift-JIS" in hint and "UTF-8" in hint


def test_a_heading_with_a_space_does_not_shift_the_columns(file):
    text = "Time (s) Bus Voltage (V) Current (mA) Power (mW)\n" + rows("{t} 3.3 {ma} 99")
    assert "Spaces split the header" in refusal(file(text)).message


def test_a_second_table_is_noticed_where_there_is_no_clock(file):
    text = "current_mA\n" + rows("{ma}") + "current_uA\n" + rows("{ma}")
    assert "second table" in refusal(file(text), rate_hz=1).message


@pytest.mark.parametrize("word", ["n/a", "NA", "#N/A"])
def test_a_word_for_no_reading_is_not_a_heading_in_nanoamperes(file, word):
    loaded = load(file(table("t_s,i_ma", range(4), ["1 mA", word, "3 mA", "2 mA"])))
    assert (loaded.stats.mean, loaded.trace.coverage) == approx((0.002, 0.75))


def test_json_lines_in_a_cut_gzip_say_so(file):
    packed = gzip.compress("".join(json.dumps({"t_ms": t, "i_ma": 5}) + "\n" for t in range(3000)).encode())
    assert "gzip stream stops early" in load(file(packed[:-2000], "log.jsonl.gz")).warnings


SPLIT = {
    "the same either way": "t_ms,current_mA,flag\n0,1,5\n10,2,5\n",
    "short rows": "time_s,current_mA,a,b,c\n0,0,1,5\n0,5,2,5\n1,0,1,5\n",
    "empty spare cells": "t_ms,current_mA,temp_C\n0,1,5,\n10,2,5,\n20,1,5,\n",
    "a column for text": "t_ms,current_mA,note\n0,1,5\n10,2,5\n20,1,5\n",
    "only the voltage": "t_ms,current_uA,voltage_V,comment\n0,15,3,3\n10,25,3,3\n20,15,3,2\n",
    "some whole numbers": "t_ms,current_mA,flag\n0,1,5\n10,2\n20,1,25\n",
    "a leading zero": "t_ms,current_mA,flag\n0,1,50\n10,2,05\n20,1,25\n",
    "spaces after the other commas": "t_ms, current_uA, x\n0, 577,4\n10, 653,8\n",
    "restless": "t_ms,current_uA,x\n0,9,787\n1,6,607\n2,6,812\n3,6,269\n",
    "restless after the voltage": "t_ms,i_uA,voltage_V,x\n0,625,3,37\n1,625,3,22\n2,625,3,4\n3,625,3,27\n",
    "minus zero": "t_ms,current_mA,flag\n0,1,5\n10,-0,5\n20,1,5\n",
    "an exponent": "t_ms,current_A,flag\n0,1,25E-03\n10,2,25E-03\n",
    "one decimal": table("t_ms,current_mA,flag", range(10), [4] * 10, [3, 9, 0, 4, 1, 7, 2, 8, 6, 5]),
    "the time": "time_s,current_uA,flag\n0,0,15\n0,5,25\n1,0,15\n1,5,25\n",
    "into the time": "current_mA,t_ms,x\n1,5,0\n2,25,1\n1,3,2\n2,75,3\n1,5,4\n",
    "milliseconds": "time,current_mA,note\n09:15:00,250,1.5\n09:15:01,250,2.5\n",
    "units": "t_ms,current,note\n0,1,5 mA\n10,2,5 mA\n",
    "thousands": "t_s,current_uA,note\n0,5.5,\n1,1,234.5,\n2,5.5,\n",
    "thousands, short rows": "t_s,current_uA,x\n0,5.5\n1,1,234.5\n2,5.5\n",
    "thousands in every row": "t_s,i_uA,u_V,x\n0,6,250.0,3.2,\n1,12,500.0,3.3,\n",
    "german thousands": "t_s,current_uA,x\n0,7.636,05\n1,9.115,98\n",
    "far down": table("t_ms,current_mA,x", range(2600), [0] * 2597 + ["12,5"] * 3, [""] * 2600),
    "far down, with a comma at the end": table(
        "t_ms,current_mA,x", range(2600), [0] * 2597 + ["12,5"] * 3, [","] * 2600
    ),
    "rare peaks": table("t_ms,current_mA", range(200), ([0] * 66 + ["12,5"]) * 2 + ["12,5"] + [0] * 65),
}


@pytest.mark.parametrize("name", SPLIT)
def test_numbers_that_commas_split_are_refused_whatever_room_the_header_has(file, name):
    refused = refusal(file(SPLIT[name]))
    assert refused.code == "ambiguous_file" and "decimal commas" in refused.hint


@pytest.mark.parametrize(
    "text",
    [
        "t_s,current_uA,voltage_mV\n0,15,3300\n1,25,3290\n",
        "t_s,current_uA,voltage_mV\n0,15,3300,\n1,25,3290,\n",
        "t_s,current_uA,voltage_V,note\n0,15,3.3\n1,25,3.29\n",
        "t_s,current_uA,event\n0,15\n1,25,tx\n",
        "t_s,current_uA,marker\n0,15,0\n1,25,1\n",
        "t_s,current_uA,D0-D7\n0,15,00000000\n1,25,01000000\n",
        "t_s, current_uA, x, note\n0, 15, 7\n1, 25, 7\n",
    ],
)
def test_whole_numbers_need_no_flag(file, text):
    assert load(file(text)).column() == approx([15e-6, 25e-6])


@pytest.mark.parametrize("heading", ["state", "seq", "temp", "angle (deg)"])
def test_a_column_of_known_meaning_after_whole_numbers_is_no_decimal(file, heading):
    loaded = load(file(table(f"t_s,current_uA,{heading}", range(6), [15] * 6, [3, 9, 0, 4, 1, 7])))
    assert (loaded.stats.mean, loaded.warnings) == (approx(15e-6), "")


NOISY = [412, 398, 430, 401, 422, 395]


@pytest.mark.parametrize(
    "text",
    [
        table("time_ms,current_mA,voltage_V,lux", range(6), ["0.52"] * 6, ["3.301"] * 6, NOISY),
        table("time_ms,current_uA,loop_time_ms", range(6), [520] * 6, NOISY),
        table("note,time_ms,current_uA,voltage_V", ['"wifi on, idle"'] * 6, range(6), [520] * 6, ["3.3"] * 6),
    ],
)
def test_ordinary_logs_are_not_taken_for_split_numbers(file, text):
    loaded = load(file(text))
    assert (loaded.stats.mean, loaded.warnings) == (approx(520e-6), "")


def test_the_user_can_say_what_the_commas_are(file):
    assert load(file(SPLIT["a column for text"]), units={"decimal": "point"}).column()[1] == approx(2e-3)
    fitting = file("t_ms,current_mA,flag\n0,1,5\n10,2,5\n")
    assert "part of a number" in refusal(fitting, units={"decimal": "comma"}).message


@pytest.mark.parametrize(
    "text", [table("time_s,Current (ÂµA)", range(4), MILLIAMPS), "time_s,current\n" + rows("{t},{ma} ÂµA")]
)
def test_a_unit_that_was_converted_twice_is_named_as_the_cause(file, text):
    refused = refusal(file(text))
    assert "ÂµA" in refused.message and "UTF-8" in refused.hint


@pytest.mark.parametrize(
    "text",
    [
        "t_s,i_ma,note\n" + rows("{t},{ma},boot\0\0\0"),
        "t_s,i_ma,note\n" + rows("{t},{ma},step 2\0"),
        "t_s,note,i_ma\n" + rows("{t},tx\0\0,{ma}"),
        "t_s,i_ma\n" + rows("{t},{ma}\0"),
        CLEAN.replace("\n2,", "\n# 2nd lap\0002,"),
    ],
    ids=range(5),
)
def test_a_nul_that_cuts_no_number_drops_no_row(file, text):
    assert_right(load(file(text)))


def test_rows_of_several_lengths_keep_their_order(file):
    text = 'i_ma,note,more\n1.5\n\n2.25,"a\nb",c\n# pause\n12.5, "x,y"\n,,\n0.75\n'
    assert_right(load(file(text), rate_hz=1))


@pytest.mark.parametrize("row", [",21", ",21,x"])
def test_a_row_with_no_reading_keeps_its_time_where_there_is_no_clock(file, row):
    loaded = load(file(f"i_ma,temp,more\n1.5,20\n{row}\n\n2.5,22\n3.5,23\n"), rate_hz=1)
    assert (loaded.capture.duration_s, loaded.trace.coverage) == (4, 0.75)


def test_points_for_thousands_among_whole_numbers_need_a_flag(file):
    path = file(table("t_ms\ti_ua", [0, 500, "1.000", "1.500"], [5] * 4, separator="\t"))
    assert "--unit decimal=comma" in refusal(path).hint
    assert load(path, units={"decimal": "comma"}).capture.duration_s == 2


def test_so_do_those_that_end_in_no_zero(file):
    path = file(table("t_s\ti_ua", range(3), [604, "2.605", "1.679"], separator="\t"))
    assert "--unit decimal=comma" in refusal(path).hint
    assert load(path, units={"decimal": "comma"}).stats.max == approx(2605e-6)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "cells",
    [
        [604, "2.650", "1.679"],
        [604] * 2600 + ["2.650"],
        ["2.650"] * 2600 + [0] * 300 + [604],
        [0] * 2600 + ["2.650", 604],
    ],
    ids=["together", "points far down", "a whole number far down", "both far down"],
)
def test_points_for_thousands_are_noticed_under_any_separator_and_at_any_depth(file, cells, separator):
    path = file(table(f"t_s{separator}i_ua", range(len(cells)), cells, separator=separator))
    assert "--unit decimal=comma" in refusal(path).hint
    assert load(path, units={"decimal": "comma"}).stats.max == approx(2650e-6)
    assert load(path, units={"decimal": "point"}).stats.max == approx(604e-6)


def test_points_for_thousands_before_unquoted_decimal_commas_are_refused(file):
    path = file("t_s,current_uA,x\n0,7.630,25\n1,915,98\n2,9.115,98\n")
    assert refusal(path).code == "ambiguous_file"
    assert "semicolons" in refusal(path, units={"decimal": "comma"}).hint


@pytest.mark.parametrize(
    "text",
    [
        "t_s,i_ua\n0,1.125\n1,2.605\n2,0\n",
        "t_s,i_ua\n0,1\n1,2.605\n2,0.125\n",
        "t_s,i_ua\n0,1\n0.5,2.605\n",
        "t_s,i_ua\n0,1\n1,2.605\n",
        table("t_s,i_ua", range(2602), [1] * 2600 + ["2.605", "2.6"]),
        "time_s,duration_s,current_ua\n0,1,1\n1,1,2.605\n",
        '{"t_s": 0, "i_ua": 1}\n{"t_s": 1, "i_ua": 2.605}\n',
    ],
    ids=[
        "no whole number",
        "a leading zero",
        "another column",
        "a plain CSV",
        "far down",
        "an export",
        "JSON",
    ],
)
def test_three_decimals_need_no_flag_where_nothing_points_to_thousands(file, text):
    assert load(file(text)).stats.max == approx(2.605e-6)


def test_one_garbled_line_of_whole_numbers_is_left_out(file):
    loaded = load(file(table("t_ms,current_uA", range(200), [15] * 99 + ["15100,15"] + [15] * 100)))
    assert loaded.stats.max == approx(15e-6) and "Left out 1 row" in loaded.warnings


@pytest.mark.parametrize(
    ("header", "line", "short"),
    [("t_s i_ma u_v", "{} 1.5 3.3", "4  3.3"), ("t_s state i_ma temp", "{} idle 1.5 21", "4  1.5 21")],
)
def test_between_spaces_a_missing_cell_does_not_shift_the_others(file, header, line, short):
    loaded = load(file(table(header, [short if t == 4 else line.format(t) for t in range(9)])))
    assert loaded.stats.max == approx(1.5e-3) and "Left out 1 row" in loaded.warnings


def test_between_spaces_many_missing_cells_are_refused(file):
    path = file(table("t_s i_ma u_v", [f"{t} 1.5 3.3" if t % 3 else f"{t}  3.3" for t in range(12)]))
    assert "lack a cell" in refusal(path).message


def test_between_spaces_a_last_word_may_be_missing(file):
    assert_right(load(file("t_s i_ma state\n" + rows("{t} {ma} idle").replace("2.25 idle", "2.25"))))
