"""Each meter's figures in Prometheus's text format. What is unknown or stale is left out, never sent as zero."""

from collections.abc import Iterator
from contextlib import suppress

import anyio
from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector
from starlette.responses import PlainTextResponse, Response

from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.meter import MeterInfo
from ampdiff.live.reaching import has_reading, reach
from ampdiff.project.project import Project
from ampdiff.recorder.client import PATIENCE_S, MeterLink
from ampdiff.recorder.control import Status

_HELP = {
    "meter_info": "Always 1. The labels say what the meter is, and whether its voltage is measured or assumed.",
    "meter_up": "1 if the meter gives a fresh reading, else 0.",
    "logging": "1 while the meter is being logged to a session.",
    "output_on": "1 if the meter's supply or switch is on, 0 if it is off.",
    "current_amperes": "Current, over the latest five readings or half second.",
    "voltage_volts": "Voltage, over the latest five readings or half second.",
    "power_watts": "Power, over the latest five readings or half second.",
    "current_noise_amperes": "Scatter of one reading of current.",
    "energy_joules_total": "Energy so far. Its rate is the mean power, with every wake between scrapes.",
}


class _Meters(Collector):
    def __init__(self, project: Project) -> None:
        self._project = project

    def collect(self) -> Iterator[Metric]:
        links = self._project.links(patient=False) if self._project.config.meters else []
        if links:
            with suppress(AmpdiffError):  # each meter's own state is what gets reported
                reach(links, has_reading, has_reading, PATIENCE_S)
        metrics = {name: _metric(name) for name in _HELP}
        for link in links:
            status = link.status()
            status = status if status and link.is_ours(status) else None
            metrics["meter_info"].add_sample("ampdiff_meter_info", _identity(link, status), 1)
            for name, value in _figures(status).items():
                if value is not None:
                    metrics[name].add_sample(f"ampdiff_{name}", {"meter": link.name}, value)
        return (metric for metric in metrics.values() if metric.samples)


async def scrape(project: Project) -> Response:
    try:
        text = await anyio.to_thread.run_sync(generate_latest, _Meters(project))
    except InputError as error:
        return PlainTextResponse(f"{error}\n", 503)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")


def _metric(name: str) -> Metric:
    kind = "counter" if name.endswith("_total") else "gauge"
    return Metric(f"ampdiff_{name.removesuffix('_total')}", _HELP[name], kind)


def _identity(link: MeterLink, status: Status | None) -> dict[str, str]:
    settings = link.meter.settings
    info = MeterInfo._from_json(status.info) if status and status.info else link.meter.driver.info
    return {
        "meter": link.name,
        "driver": settings.driver,
        "description": settings.description,
        "fed_by": settings.fed_by or "",
        "simulated": str(info.simulated).lower(),
        "voltage_measured": str("voltage_v" in info.quantities).lower(),
    }


def _figures(status: Status | None) -> dict[str, float | None]:
    if status is None:
        return {"meter_up": 0, "logging": 0}
    reading = status.reading if has_reading(status) and not status.error else None
    figures: dict[str, float | None] = {
        "meter_up": bool(reading and not reading.stale),
        "logging": bool(status.sessions),
        "output_on": {"on": 1, "off": 0}.get(status.output or ""),
    }
    if reading is None or reading.stale:
        return figures
    return figures | {
        "current_amperes": reading.current_a,
        "voltage_volts": reading.voltage_v,
        "power_watts": reading.power_w,
        "current_noise_amperes": reading.noise_a,
        "energy_joules_total": reading.energy_j,
    }
