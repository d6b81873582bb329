"""Words a job's progress, its end, and what it could not put back."""

from collections.abc import Iterator, Sequence

from ampdiff.answers.base import Line, Worded
from ampdiff.answers.jobs import Hook, Jobs, JobStatus, ModeSet
from ampdiff.text.notes import ByReader, Reader, Sentence, say
from ampdiff.text.reply import gist_of, lines_of, words
from ampdiff.text.topics import analysis, check, lab

SENTENCES: dict[str, Sentence] = {
    "job_running": "Job {job} ({title}) is {progress:.0%} done: {step}.",
    "wait_for_job": ByReader(
        person="`ampdiff jobs {job} --wait` follows it.", model="Use get_job with wait."
    ),
    "job_stopping": "Job {job} is stopping: it lets a flash finish, and puts the device back.",
    "job_failed": "Job {job} ({title}) failed. {error}",
    "job_cancelled": "Job {job} ({title}) was cancelled.",
    "job_had_ended": "Job {job} had already ended: it is {state}.",
    "runs_kept": ByReader(
        person="Its finished runs ({count}) are kept: `ampdiff jobs {job} --resume` goes on.",
        model="Its finished runs ({count}) are kept: resume_job goes on.",
    ),
    "sentences": "{notes}",
    "session_logging": "Session {label} has logged {duration_s:duration} of {planned_s:duration}.",
    "session_open_ended": ByReader(
        person="Session {label} has logged {duration_s:duration} and goes on until `ampdiff stop`.",
        model="Session {label} has logged {duration_s:duration} and goes on until stop_power_logging.",
    ),
    # A job's warnings are stored as text for any reader, so they name no tool.
    "job_tied_to_host": "Windows would not let this job leave its host, so it may end when the host does."
    " Start it from a terminal to avoid that.",
    "marked_in_session": "Session {label} is recording, and has a marker at this change.",
    "still_settling": "The level of {label} was still moving: raise settle_s.",
    "could_not_flash_back": "It could not flash your checkout again. {why}",
    "could_not_supply_back": "It could not put {meter} back to {setting}. {why}",
    "could_not_switch_back": "It could not go back to mode {mode}. {why}",
    "holds_other_firmware": "The board holds {firmware}, and not your checkout. `ampdiff check` flashes that.",
    "holds_unknown_image": "The board holds an unknown image, and not your checkout. `ampdiff check` flashes that.",
    "may_hold_other_commit": "It could not flash your checkout again: the board may hold another commit.",
    "mode_not_put_back": "It could not put the mode back: set the mode again.",
    "mode_unknown": "The device's mode is unknown.",
    "left_in_mode": "The device was left in mode {mode}: no mode had been chosen to go back to.",
    "command_may_run": "`{command}` may still be running. The device stays busy until it has ended.",
    "supply_to_go_back": "{meter} is not yet back to {setting}. It is put back now, or else by the next job.",
    "supply_was_put_back": "{meter} has since been put back.",
    # The git hook.
    "hook_installed": "Each commit will now be measured in the background. `ampdiff log` shows the results.",
    "own_hook_runs": "Your own hook still runs.",
    "hook_removed": "Commits are no longer measured.",
    "no_hook": "ampdiff has no hook here.",
    "hook_failed": "Its last check failed to measure. `ampdiff jobs {job}` says why.",
    "hook_measuring": "ampdiff is measuring this commit, as job {job}.",
}


def _gist(answer: JobStatus) -> str:
    if answer.remarks or answer.result is None:
        return say(answer.remarks[0], "model")
    if isinstance(answer.result, Worded):
        return answer.result.lines[0].text
    return gist_of(answer.result)


# A job's result is that of any of these.
_RESULT_DETAILS = {
    f"result.{path}": detail
    for details in (analysis.DETAILS, check.DETAILS, lab.EXPERIMENT_DETAILS, lab.BISECT_DETAILS)
    for path, detail in details.items()
}


@words(JobStatus, details=_RESULT_DETAILS, gist=_gist)
def _status(answer: JobStatus, reader: Reader) -> Sequence[Line | str]:
    if answer.remarks or answer.result is None:
        return [" ".join(say(remark, reader) for remark in answer.remarks)]
    return lines_of(answer.result, reader)


@words(Jobs)
def _jobs(answer: Jobs, reader: Reader) -> Iterator[str]:
    if not answer.jobs:
        yield "There are no jobs yet."
    for job in answer.jobs:
        if job.state == "running":
            yield f"{job.job}: {job.title}: running {job.progress:.0%}, {job.step}"
        else:
            yield f"{job.job}: {job.title}: {job.state}"


@words(ModeSet)
def _mode(answer: ModeSet, reader: Reader) -> Iterator[str]:
    yield f"The device is in mode {answer.mode}."


@words(Hook, separator=" ")
def _hook(answer: Hook, reader: Reader) -> Iterator[str]:
    return map(say, answer.remarks)
