"""Loopback servers that speak Jetstream's and Mastodon's protocols, and misbehave on request."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer, ThreadingTCPServer
from urllib.parse import parse_qs, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from payloads import as_v2


@contextmanager
def _serving(server):
    interval = [0.02] if isinstance(server, TCPServer) else []
    threading.Thread(target=server.serve_forever, args=interval, daemon=True).start()
    try:
        yield server.socket.getsockname()[1]
    finally:
        server.shutdown()


@contextmanager
def websocket_server(handler, refuse=lambda connection, request: None):
    def guarded(connection):
        with suppress(ConnectionClosed):
            handler(connection)
            connection.recv()

    with _serving(serve(guarded, "127.0.0.1", 0, process_request=refuse)) as port:
        yield f"ws://127.0.0.1:{port}"


class Jetstream:
    """Replays `events` from the cursor. Each connection takes the next of `faults`, if any is left."""

    def __init__(self, events, faults=(), pause=0.0):
        self.events, self.faults, self.pause = events, list(faults), pause
        self.requests = []
        self.oldest = 0
        # Messages that are sent once, just before the first fault.
        self.strays = []
        self.fault_at = 20

    def serving(self):
        return websocket_server(self._handle, self._refuse)

    def _refuse(self, connection, request):
        query = parse_qs(urlsplit(request.path).query)
        self.requests.append(query)
        if int(query.get("cursor", [self.oldest])[0]) < self.oldest:
            return connection.respond(400, '{"error": "CursorTooOld"}')
        if self.faults[:1] == ["missing"]:
            del self.faults[0]
            return connection.respond(404, "not here")
        if self.faults[:1] == ["busy"]:
            del self.faults[0]
            response = connection.respond(429, "slow down")
            response.headers["Retry-After"] = "1"
            return response
        return None

    def _handle(self, connection):
        url = urlsplit(connection.request.path)
        v1, cursor = url.path == "/subscribe", int(parse_qs(url.query).get("cursor", [0])[0])
        fault, sent = self.faults.pop(0) if self.faults else None, 0
        for seq, event in enumerate(self.events, 1):
            if seq < self.oldest or (event["time_us"] if v1 or cursor >= 10**15 else seq) < cursor:
                continue
            message = json.dumps(event if v1 else as_v2(event, seq), ensure_ascii=False).encode()
            if (sent := sent + 1) == self.fault_at and fault:
                while self.strays:
                    connection.send(json.dumps(self.strays.pop(0)))
                if fault == "cut":
                    # A frame that promises the whole message, and ends inside the two bytes of é.
                    header = b"\x81\x7e" + len(message).to_bytes(2, "big")
                    connection.socket.sendall(header + message[: message.index(b"\xc3") + 1])
                if fault == "slow":
                    connection.send('{"$type": "error", "error": "ConsumerTooSlow"}')
                elif fault != "stall":
                    connection.socket.shutdown(2)
                return
            connection.send(message, text=True)
            time.sleep(self.pause)


@contextmanager
def raw_server(handler):
    """Hands each connection's socket to `handler`, and closes it."""
    with ThreadingTCPServer(("127.0.0.1", 0), lambda socket, *_: handler(socket)) as server, _serving(server) as port:
        server.daemon_threads = True
        yield f"127.0.0.1:{port}"


@contextmanager
def mastodon_server(connections, token, feeds="public"):
    """Each connection gets the next of `connections`, as server-sent events. The last stays open.

    A string among them is sent as a web page.
    """

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def do_GET(self):
            if self.path == "/moved":
                self.send_response(307)
                self.send_header("Location", "/api/v1/streaming/public")
                self.end_headers()
                return
            allowed = self.headers["Authorization"] == f"Bearer {token}" and self.path == "/api/v1/streaming/public"
            self.send_response(200 if allowed or self.path == "/api/v2/instance" else 401)
            if allowed and connections and isinstance(connections[0], str):
                self.send_header("Content-Type", "text/html")
                self.end_headers()
                self.wfile.write(connections.pop(0).encode())
                return
            self.end_headers()
            if not allowed:
                urls = {"streaming": f"ws://127.0.0.1:{self.server.server_port}"}
                access = {"live_feeds": {"local": feeds, "remote": feeds}}
                self.wfile.write(json.dumps({"configuration": {"urls": urls, "timelines_access": access}}).encode())
                return
            with suppress(OSError):
                self.wfile.write(b":)\n" + (connections.pop(0) if connections else b""))
                for _ in range(0 if connections else 600):
                    self.wfile.write(b":thump\n")
                    time.sleep(0.1)

    with _serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as port:
        yield f"http://127.0.0.1:{port}"
