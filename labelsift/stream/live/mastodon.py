"""The connection to a Mastodon server: server-sent events for https://, a WebSocket for wss://."""

import io
import os
from collections.abc import Iterator
from typing import Any, cast
from urllib.parse import SplitResult, urlsplit

from labelsift.errors import LabelsiftError
from labelsift.stream.events import MAX_RECORD_CHARS, Notice, Record
from labelsift.stream.formats.json import server_sent_events
from labelsift.stream.live.link import LinkDownError, Message, host_of, websocket
from labelsift.stream.pump import Blocks

TOKEN_VARIABLE = "MASTODON_TOKEN"
_STREAMING = "/api/v1/streaming"


class MastodonLink:
    service = "mastodon"
    replays = False

    def __init__(self, url: str | None) -> None:
        if not url:
            raise LabelsiftError("Mastodon has no central server: name one, as in --url https://mastodon.social")
        url = url if "://" in url else f"https://{url}"
        self.host = host_of(url, ("https", "http", "wss", "ws"))
        self._url = urlsplit(url)
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (token.isascii() and token.isprintable()):
            raise LabelsiftError(f"{TOKEN_VARIABLE} holds characters that no token has: copy the token again")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def messages(self, cursor: int | None, silence: float) -> Iterator[Message]:
        try:
            yield from self._frames(silence) if self._url.scheme.startswith("ws") else self._events(silence)
        except LinkDownError as error:
            if error.status in (401, 403):
                problem = "refused the token" if self._headers else "needs a token"
                raise LabelsiftError(
                    f"{self.host} {problem}: set {TOKEN_VARIABLE} to a user's access token with the scope read:statuses"
                ) from None
            raise

    def _frames(self, silence: float) -> Iterator[Message]:
        url = self._url._replace(path=self._url.path.rstrip("/") or _STREAMING)
        if "stream=" not in url.query:
            url = url._replace(query=f"{url.query}&stream=public".lstrip("&"))
        # A small server may have nothing to say for hours, so ask whether it is there.
        for message in websocket(url.geturl(), silence, self._headers, lambda socket: socket.ping().wait(silence)):
            if isinstance(message, dict) and "error" in message:
                status = message.get("status")
                raise LinkDownError("the server sent an error", status if isinstance(status, int) else 0)
            yield message

    def _stream_url(self, client: Any) -> SplitResult:
        """The public timeline on the host that the server streams from, unless the address has a path."""
        if self._url.path.strip("/"):
            return self._url
        url = self._url._replace(path=f"{_STREAMING}/public")
        answer = client.get(self._url._replace(path="/api/v2/instance", query="").geturl(), follow_redirects=True)
        try:
            return url._replace(
                netloc=urlsplit(answer.json()["configuration"]["urls"]["streaming"]).netloc or url.netloc
            )
        except (ValueError, LookupError, TypeError):
            return url

    def _events(self, silence: float) -> Iterator[Message]:
        import httpx

        try:
            with (
                httpx.Client(timeout=silence) as client,
                client.stream("GET", self._stream_url(client).geturl(), headers=self._headers) as response,
            ):
                if response.next_request:
                    # httpx would drop the token on its way to the streaming host.
                    self._url = urlsplit(str(response.next_request.url))._replace(scheme=self._url.scheme)
                    raise LinkDownError("it streams from another address")
                if response.status_code == 200 and "html" in response.headers.get("Content-Type", ""):
                    raise LabelsiftError(f"{self.host} sent a web page: give --url the server's address, with no path")
                if response.status_code != 200:
                    wait = response.headers.get("Retry-After") or response.headers.get("X-RateLimit-Reset")
                    raise LinkDownError(f"HTTP {response.status_code}", response.status_code, wait)
                yield Notice()
                blocks = Blocks(block for block in response.iter_bytes() if block)
                text = io.TextIOWrapper(cast(Any, blocks), "utf-8", "surrogateescape", newline="\n")
                for _, message in server_sent_events(iter(lambda: text.readline(MAX_RECORD_CHARS), "")):
                    yield message
        except httpx.ReadTimeout:
            raise LinkDownError(f"silent for {silence:g} s") from None
        except httpx.HTTPError as error:
            raise LinkDownError(type(error).__name__) from None
        raise LinkDownError("the connection was closed")

    def cursor_after(self, record: Record) -> int | None:
        return None
