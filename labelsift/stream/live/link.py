"""What `follow` needs from a service's connection, and the WebSocket that both services use."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol
from urllib.parse import urlsplit

from labelsift.errors import BadRecordError, LabelsiftError
from labelsift.stream.events import MAX_RECORD_CHARS, Notice, Record
from labelsift.stream.formats.json import parse

Message = Record | BadRecordError | Notice


class LinkDownError(Exception):
    """The connection ended or could not be made. `status` is the HTTP status of a refusal."""

    def __init__(self, reason: str, status: int = 0, retry_after: str | None = None, body: str = "") -> None:
        super().__init__(reason)
        self.status = status
        self.retry_after = retry_after
        self.body = body


class Link(Protocol):
    service: str
    host: str
    # Whether what was sent while we were away can be asked for again.
    replays: bool

    def messages(self, cursor: int | None, silence: float) -> Iterator[Message]:
        """Connect and yield messages, the first being a `Notice`. Ends by raising `LinkDownError`."""

    def cursor_after(self, record: Record) -> int | None:
        """Where to resume once this message is durable, if it says."""


def host_of(url: str, schemes: tuple[str, ...]) -> str:
    """The host and port alone, for messages: the rest of an address may hold a secret."""
    try:
        parts = urlsplit(url)
        if parts.scheme in schemes and parts.hostname:
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        pass
    raise LabelsiftError(f"--url must be an address that starts with {schemes[0]}://")


def websocket(url: str, silence: float, headers: dict[str, str], alive: Callable[[Any], bool]) -> Iterator[Message]:
    """Messages of a WebSocket. After `silence` seconds without one, `alive` says whether to wait on."""
    from websockets.exceptions import ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException
    from websockets.sync.client import connect

    try:
        with connect(
            url,
            additional_headers=headers,
            compression=None,
            open_timeout=min(silence, 10),
            close_timeout=1,
            ping_interval=None,
            max_size=MAX_RECORD_CHARS,
        ) as socket:
            yield Notice()
            while True:
                try:
                    frame = socket.recv(silence, decode=False)
                except TimeoutError:
                    if alive(socket):
                        continue
                    raise LinkDownError(f"silent for {silence:g} s") from None
                assert isinstance(frame, bytes)
                value = parse(frame.decode("utf-8", "surrogateescape"))
                yield (value if isinstance(value, dict | BadRecordError) else BadRecordError("it is not a JSON object"))
    except InvalidURI:
        raise LabelsiftError("--url is not a WebSocket address such as wss://HOST/PATH") from None
    except InvalidStatus as error:
        response = error.response
        retry_after = next(iter(response.headers.get_all("Retry-After")), None)
        body = bytes(response.body or b"").decode("utf-8", "replace")
        raise LinkDownError(f"HTTP {response.status_code}", response.status_code, retry_after, body) from None
    except ConnectionClosed:
        raise LinkDownError("the connection was closed") from None
    except (OSError, WebSocketException) as error:
        raise LinkDownError(getattr(error, "strerror", None) or type(error).__name__) from None
