"""A reverse proxy on loopback that ends TLS, and passes the requests on as they are."""

import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


def _relay(outer, inner):
    while True:
        ready = [outer] if outer.pending() else select.select([outer, inner], [], [])[0]
        for source in ready:
            if not (data := source.recv(65536)):
                return
            (inner if source is outer else outer).sendall(data)


@contextmanager
def tls_proxy(certificate, key, upstream_port):
    """Yields its own port."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    class Handler(BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                tls.wrap_socket(self.request, server_side=True) as outer,
                socket.create_connection(("127.0.0.1", upstream_port)) as inner,
            ):
                _relay(outer, inner)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
