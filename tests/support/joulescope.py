"""A stand-in for `pyjoulescope_driver.Driver`, whose own emulation is not in the published wheels."""

import threading
import time

import numpy as np

_RANGE_TOPICS = {"js110": "s/i/range/select", "js220": "s/i/range/mode"}
_OPTIONS = {
    "js110": {"s/i/range/select": {"auto": 128, "off": 0}, "s/v/range/select": {"15 V": 0, "5 V": 1}},
    "js220": {"s/i/range/mode": {"auto": 4, "off": 0}, "s/v/range/mode": {"auto": 0, "manual": 1}},
}
_OPTIONS["js320"] = _OPTIONS["js220"]
#: The most that each current range of a JS220 can show.
_RANGES_A = (10, 0.18, 0.018, 0.0018, 180e-6, 18e-6)


class Joulescope:
    def __init__(self, model="js220", serial="000415", *, on=True, amperes=1e-3, volts=3.3):
        """`amperes` and `volts` are levels, or waveforms that repeat."""
        self.path, self.model, self.amperes, self.volts = f"u/{model}/{serial}", model, amperes, volts
        self.range_topic = _RANGE_TOPICS.get(model, "s/i/range/mode")
        self.topics = {self.range_topic: 4 if on else 0, "h/fs": 1_000_000, "s/i/ctrl": 0, "s/v/ctrl": 0}
        if model != "js110":
            self.topics |= {"s/i/range/min": 0, "s/i/range/max": 5}
        self.power_cuts = 0
        self.is_open = False
        #: "silent", "unplugged" or "busy".
        self.fault = None

    @property
    def on(self):
        return self.topics[self.range_topic] != 0

    def set(self, topic, value):
        if topic not in self.topics and topic not in _OPTIONS[self.model]:
            raise RuntimeError(f"jsdrv_publish failed 16 NOT_FOUND | {topic}")
        was_on = self.on
        self.topics[topic] = _OPTIONS[self.model][topic][value] if isinstance(value, str) else value
        self.power_cuts += was_on and not self.on


class Driver:
    instruments = ()

    def __init__(self, timeout=None):
        self._subscribers = {}
        self._stop = threading.Event()
        self._threads = []

    def _at(self, topic):
        for instrument in self.instruments:
            if topic.startswith(instrument.path) and instrument.fault != "unplugged":
                return instrument, topic[len(instrument.path) + 1 :]
        raise TimeoutError(f"jsdrv_publish timed out | {topic}")

    def device_paths(self, timeout=None):
        return [instrument.path for instrument in self.instruments if instrument.fault != "unplugged"]

    def open(self, device_prefix, mode=None, timeout=None):
        instrument, _ = self._at(device_prefix)
        if instrument.is_open or instrument.fault == "busy":
            raise RuntimeError("jsdrv_open failed 20 IN_USE | The requested resource is currently in use")
        if mode != "restore" and instrument.model != "js110":
            instrument.set(instrument.range_topic, "off")
        instrument.is_open = True
        self._held = instrument
        self._threads.append(threading.Thread(target=self._stream, args=(instrument,), daemon=True))
        self._threads[-1].start()

    def close(self, device_prefix, timeout=None):
        self._held.is_open = False
        self._at(device_prefix)

    def publish(self, topic, value, timeout=None):
        instrument, name = self._at(topic)
        instrument.set(name, value)

    def query(self, topic, timeout=None):
        instrument, name = self._at(topic)
        return instrument.topics[name]

    def subscribe(self, topic, flags, fn, timeout=None):
        self._subscribers[topic] = fn

    def unsubscribe(self, topic, fn, timeout=None):
        assert self._subscribers.pop(topic) is fn

    def finalize(self, timeout=None):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _stream(self, instrument):
        """The signals come in chunks of different lengths, and the count of samples does not start at 0."""
        started, sent = time.monotonic() - 100, {}
        while not self._stop.wait(0.01):
            for signal, seconds in (("i", 0.016), ("v", 0.013)):
                topic = f"{instrument.path}/s/{signal}/!data"
                if (
                    not (callback := self._subscribers.get(topic))
                    or not instrument.topics[f"s/{signal}/ctrl"]
                ):
                    continue
                rate_hz = instrument.topics["h/fs"]
                now, size = int((time.monotonic() - started) * rate_hz), int(seconds * rate_hz)
                while (first := sent.setdefault(signal, now)) + size <= now:
                    sent[signal] += size
                    source = instrument.volts if signal == "v" else instrument.amperes if instrument.on else 0
                    data = np.take(
                        np.asarray(source, np.float32), np.arange(first, first + size) % np.size(source)
                    )
                    if signal == "i":
                        data = np.minimum(data, _RANGES_A[instrument.topics.get("s/i/range/min", 0)])
                    if instrument.fault is None:
                        callback(topic, message(first, data, rate_hz))


def message(first, data, rate_hz=1_000_000):
    factor = 2_000_000 // rate_hz
    return {"sample_id": first * factor, "sample_rate": 2_000_000, "decimate_factor": factor, "data": data}


def plug_joulescopes(monkeypatch, *instruments):
    monkeypatch.setattr(Driver, "instruments", instruments)
    monkeypatch.setattr("pyjoulescope_driver.Driver", Driver)
