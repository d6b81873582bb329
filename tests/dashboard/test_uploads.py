"""What the server does with a file that the page sends."""

import os
import threading

import pytest
from support.bench import until

from ampdiff.dashboard import import_form
from ampdiff.dashboard.uploads import Upload
from ampdiff.store.writer import StreamWriter

CLEAR = "time_s,current_mA\n" + "".join(f"{n / 100},{12 + n % 2}\n" for n in range(200))


def send(client, text, name="log.csv"):
    """Returns the function that posts a step of this file's import."""
    upload = client.post("/api/uploads", params={"name": name}, content=text).json()["data"]["upload"]
    return lambda step, fields=None: client.post(f"/api/uploads/{upload}/{step}", json=fields or {}).json()


def held_files(bench):
    return list(bench.folder.glob(".ampdiff/upload-*/*"))


@pytest.mark.parametrize("name", ["../../up.csv", "C:\\a|b?.csv", "con.csv", "..", "", "长" * 300 + ".csv"])
def test_any_name_is_kept_in_its_own_folder_until_the_import(bench, client, name):
    step = send(client, CLEAR, name)
    assert len(held_files(bench)) == 1
    assert step("import", {"name": "mine"})["data"]["name"] == "mine"
    assert not held_files(bench)
    assert "Drop it again" in step("try")["summary"]


@pytest.mark.parametrize(
    ("text", "asked", "answers"),
    [
        (
            "t,current\n0,1\n1,2\n2,1\n",
            {"unit:current", "unit:time"},
            {"unit:current": "µA", "unit:time": "ms"},
        ),
        ("time_s,shunt_mV\n0,1\n1,2\n2,1\n", {"shunt"}, {"shunt": "100 mΩ"}),
        ("time_s,I (mA),I (mA)\n0,1,5\n1,2,5\n2,1,6\n", {"column:current"}, {"column:current": "3"}),
        ("date,power_W\n01/02/2025,1\n03/04/2025,2\n05/06/2025,2\n", {"unit:date"}, {"unit:date": "mdy"}),
    ],
)
def test_each_question_is_a_field_that_settles_it(client, text, asked, answers):
    step = send(client, text)
    trial = step("try")["data"]
    assert set(trial["asked"]) == asked and "--" not in trial["problem"]
    assert len(trial["table"]["rows"]) == text.count("\n") - 1
    assert step("try", answers)["data"]["problem"] is None
    assert step("import", answers)["status"] == "ok"


def test_a_large_file_is_only_begun_in_a_trial(client, monkeypatch):
    monkeypatch.setattr(import_form, "_SMALL_BYTES", 100)
    monkeypatch.setattr(import_form, "PATIENCE_S", -1)
    trial = send(client, CLEAR)("try")["data"]
    assert (trial["found"], trial["problem"]) == (None, None)
    assert trial["table"]["rows"][0] == ["0.0", "12"]


def test_giving_up_stops_an_import_that_is_under_way(bench, client, monkeypatch):
    step = send(client, CLEAR)
    giving_up = threading.Thread(target=step, args=["discard"])
    uploads, append, discard = [], StreamWriter.append, Upload.discard

    def append_while_the_page_closes(writer, block):
        giving_up.start()
        until(lambda: uploads and uploads[0]._given_up.is_set())
        append(writer, block)

    monkeypatch.setattr(StreamWriter, "append", append_while_the_page_closes)
    monkeypatch.setattr(Upload, "discard", lambda upload: (uploads.append(upload), discard(upload)))
    assert step("import")["error"]["code"] == "cancelled"
    giving_up.join()
    assert not bench.project.store.every() and not held_files(bench)


def test_a_file_that_was_abandoned_is_cleared_away_by_a_later_one(bench, client):
    send(client, CLEAR, "old.csv")
    os.utime(held_files(bench)[0].parent, (0, 0))
    send(client, CLEAR, "new.csv")
    send(client, CLEAR, "newer.csv")
    assert {path.name for path in held_files(bench)} == {"new.csv", "newer.csv"}
