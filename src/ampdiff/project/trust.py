"""The parts of a configuration that take effect only after a person has seen them and agreed."""

from pathlib import Path

from ampdiff.core.grants import Grant
from ampdiff.project.settings.config import Config
from ampdiff.project.settings.device import DeviceSettings
from ampdiff.recorder.admission import meter_grant


def alert_grant(config_path: Path, config: Config) -> Grant | None:
    device = config.settings.device
    return alert_command_grant(config_path, device) if device.on_alert else None


def alert_command_grant(config_path: Path, device: DeviceSettings) -> Grant:
    # A variable such as PATH decides what the command runs.
    keys = device.model_dump(include={"on_alert", "env", "copied"}, exclude_unset=True)
    return Grant(config_path, "[device]", "runs a command at each alert, unasked", keys)


def agent_grant(config_path: Path, config: Config) -> Grant | None:
    agent = config.settings.agent
    if not (agent.base_url or agent.api_key_env):
        return None
    keys = agent.model_dump(include={"base_url", "api_key_env"}, exclude_none=True)
    # The provider decides which key is sent, and, with no `base_url`, where.
    if agent.model:
        keys["provider"] = agent.model.partition(":")[0]
    return Grant(config_path, "[agent]", "chooses the server or the key for your questions and files", keys)


def fleet_grant(config_path: Path, config: Config) -> Grant | None:
    if (fleet := config.settings.fleet) is None:
        return None
    deciding = {"url", "database", "username", "password_env", "ca_file"}
    keys = fleet.model_dump(mode="json", include=deciding, exclude_unset=True)
    sent = f"the secret in {fleet.password_env} and sessions" if fleet.password_env else "sessions"
    return Grant(config_path, "[fleet]", f"sends {sent} to a server, and takes baselines from it", keys)


def folders_grant(config_path: Path, folders: list[Path]) -> Grant | None:
    """`folders` have their links resolved, so that pointing a link elsewhere ends the trust."""
    if not folders:
        return None
    keys = {"allow": [str(folder) for folder in folders]}
    return Grant(config_path, "[files]", "lets a model use folders outside the project", keys)


def table_grants(config_path: Path, config: Config) -> list[Grant]:
    found = [meter_grant(meter) for meter in config.meters.values()]
    found += [find(config_path, config) for find in (alert_grant, agent_grant, fleet_grant)]
    return [grant for grant in found if grant]
