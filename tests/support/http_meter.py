"""A meter on loopback that answers HTTP."""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: object
    time: float


class HttpMeter:
    """Serves the `realtime` profile from `voltage_v` and `current_a`. Use it as a context manager.

    `routes` maps other paths to a reply, or to a function from a `Request` to one. A reply is JSON, bytes,
    or a tuple of status, reply and optionally headers. `fault` is None, "silent", "hangs_up", "garbage", "drip",
    "drip_headers", "huge" or an HTTP status. `fail_next` answers that many requests with 503, and `frozen`
    repeats the last reply.
    """

    def __init__(self, current_a=0.2456, voltage_v=5.01, routes=None, tls=None):
        self.current_a, self.voltage_v, self.energy_j = current_a, voltage_v, 3600.0
        self.routes = {"/api/v1/realtime": self._realtime} | (routes or {})
        self.fault, self.fail_next, self.frozen, self.delay_s = None, 0, False, 0.0
        self.requests, self.connections, self.port = [], 0, 0
        self._tls, self._server, self._sockets, self._last = tls, None, [], None

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"

    def reset_counter(self):
        self.energy_j = 0.0

    def plug_in(self):
        """Listen, on the same port as before."""
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.meter, self._server.handle_error = self, lambda *_: None
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def unplug(self):
        """Drop every connection and refuse new ones."""
        if self._server is not None:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        while self._sockets:
            with suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    __enter__ = plug_in

    def __exit__(self, *error):
        self.unplug()

    def _realtime(self, request):
        if not (self.frozen and self._last):
            now, power_w = time.time(), self.voltage_v * self.current_a
            self.energy_j += power_w * (now - self._last["timestamp"]) if self._last else 0
            self._last = {
                "voltage": self.voltage_v,
                "current": self.current_a,
                "power": power_w,
                "energy": self.energy_j / 3.6e6,
                "timestamp": now,
            }
        return self._last

    def _reply(self, request):
        if self.fail_next:
            self.fail_next -= 1
            return 503, b"busy"
        if isinstance(self.fault, int):
            return self.fault, b"error"
        if self.fault in ("garbage", "huge"):
            return b"<html>\xff\x00\x1b[2J" * (1 if self.fault == "garbage" else 200_000)
        route = self.routes.get(request.path, (404, b"Not found"))
        return route(request) if callable(route) else route


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.meter.connections += 1
        self.server.meter._sockets.append(self.connection)

    def do_GET(self):
        meter, url = self.server.meter, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        request = Request(
            self.command, url.path, dict(parse_qsl(url.query)), dict(self.headers), body, time.time()
        )
        meter.requests.append(request)
        if meter.fault in ("silent", "hangs_up"):
            self.close_connection = meter.fault == "hangs_up"
            return
        if meter.fault in ("drip", "drip_headers"):
            ending = b"Content-Length: 9999\r\n\r\n" if meter.fault == "drip" else b"Server: "
            self.wfile.write(b"HTTP/1.1 200 OK\r\n" + ending)
            while True:
                self.wfile.write(b"1")
                time.sleep(0.02)
        time.sleep(meter.delay_s)
        reply = meter._reply(request)
        status, content, headers = (*reply, {})[:3] if isinstance(reply, tuple) else (200, reply, {})
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
