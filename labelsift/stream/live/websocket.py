"""The WebSocket that both services use."""

import logging
from collections.abc import Callable, Generator, Iterator
from typing import Any

from websockets.exceptions import ConnectionClosed, InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect

from labelsift.base.errors import BadRecordError
from labelsift.stream.events import MAX_RECORD_CHARS, Notice
from labelsift.stream.formats.json import parse
from labelsift.stream.formats.text import TOO_LONG
from labelsift.stream.live.link import BAD_ADDRESS, LinkDownError, Message

# Stands for a frame that was passed over. No UTF-8 holds these bytes.
_PASSED_OVER = b"\xff\xfe\xff\xfe"
_PIECE_BYTES = 1 << 20
_LONGEST_CONTROL_FRAME = 125
# The library's thread would print a traceback for what is raised here too.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


class _Connection(ClientConnection):
    def __init__(self, socket: Any, protocol: Any, **options: Any) -> None:
        read = protocol.reader.read_exact

        # The library's own limit closes the connection, and every replay would then end at the same message.
        def read_or_pass_over(size: int) -> Generator[None, None, Any]:
            if size <= _LONGEST_CONTROL_FRAME or size + (protocol.current_size or 0) <= MAX_RECORD_CHARS:
                return (yield from read(size))
            while size:
                size -= len((yield from read(min(size, _PIECE_BYTES))))
            return _PASSED_OVER

        protocol.reader.read_exact = read_or_pass_over
        super().__init__(socket, protocol, **options)

    def handshake(self, *arguments: Any, **options: Any) -> None:
        """A server that answers before it is asked makes the library fail in several ways."""
        try:
            super().handshake(*arguments, **options)
        except Exception as error:
            response = self.response or getattr(self.protocol.handshake_exc, "response", None)
            if not response:
                raise LinkDownError(getattr(error, "strerror", None) or "the handshake failed") from None
            status = BAD_ADDRESS if response.status_code == 200 else response.status_code
            wait, location = (next(iter(response.headers.get_all(name)), None) for name in ("Retry-After", "Location"))
            body = bytes(response.body or b"").decode("utf-8", "replace")
            raise LinkDownError(f"HTTP {response.status_code}", status, wait, body, location) from None


def _message(frame: bytes) -> Message:
    value = BadRecordError(TOO_LONG) if _PASSED_OVER in frame else parse(frame.decode("utf-8", "surrogateescape"))
    return value if isinstance(value, dict | BadRecordError) else BadRecordError("it is not a JSON object")


def websocket(url: str, silence: float, headers: dict[str, str], alive: Callable[[Any], bool]) -> Iterator[Message]:
    """Messages of a WebSocket. After `silence` seconds without one, `alive` says whether to wait on."""
    try:
        with connect(
            url,
            additional_headers=headers,
            compression=None,
            open_timeout=min(silence, 10),
            close_timeout=1,
            ping_interval=None,
            max_size=None,
            logger=_SILENT,
            create_connection=_Connection,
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
                yield _message(frame)
    except InvalidURI:
        raise LinkDownError("it is no WebSocket address such as wss://HOST/PATH", BAD_ADDRESS) from None
    except ConnectionClosed:
        raise LinkDownError("the connection was closed") from None
    except (OSError, WebSocketException) as error:
        raise LinkDownError(getattr(error, "strerror", None) or type(error).__name__) from None
    except ValueError:
        raise LinkDownError("its host or port cannot be", BAD_ADDRESS) from None
