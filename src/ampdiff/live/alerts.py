"""Tells the operator's `on_alert` command."""

import json
import tempfile
import time
from typing import Literal

from ampdiff.answers.base import Answer
from ampdiff.core.grants import UntrustedError
from ampdiff.core.notes import Note, error_note, note
from ampdiff.core.result import plain
from ampdiff.core.units import iso_time
from ampdiff.project.checkout.commands import CommandError, run_command
from ampdiff.project.project import Project
from ampdiff.project.settings.device import DeviceSettings
from ampdiff.project.trust import alert_command_grant
from ampdiff.text.reply import reply_to

AlertEvent = Literal["regression", "budget", "level_shift", "meter_lost"]

_TIMEOUT_S = 60


def send_alert(project: Project, device: DeviceSettings, event: AlertEvent, answer: Answer) -> list[Note]:
    """The command reads an envelope on its standard input. Returns why it failed, if it did."""
    if device.on_alert is None or project.config_path is None:
        return []
    try:
        project.require(alert_command_grant(project.config_path, device))
    except UntrustedError as error:
        return [note("alert_failed", error=error_note(error))]
    news = reply_to(answer)
    data = {"event": event, "time": iso_time(time.time())} | plain(news.data) | {"warnings": news.warnings}
    log = project.make_data_folder() / "alerts.log"
    with tempfile.TemporaryFile() as envelope:
        text = json.dumps({"status": "ok", "summary": news.summary, "data": data, "error": None})
        envelope.write(f"{text}\n".encode())
        envelope.seek(0)
        try:
            run_command(
                device.on_alert,
                folder=project.root,
                project_root=project.root,
                log=log,
                timeout_s=_TIMEOUT_S,
                stdin=envelope,
                env=device.env,
            )
        except CommandError as error:
            with log.open("a", encoding="utf-8") as output:
                print(f"The alert was not delivered ({error.message}): {news.summary}", file=output)
            return [note("alert_failed", error=error_note(error))]
    return []
