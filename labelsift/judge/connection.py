"""Sending one request to the address that the user has named, with our key and no other."""

import json
import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from labelsift import __version__
from labelsift.base.errors import LabelsiftError
from labelsift.judge.server_errors import Problem, ServerError, server_error

KEY_VARIABLE = "LABELSIFT_JUDGE_KEY"
# In seconds. A local model on a CPU can take minutes for a reply.
_CONNECT_TIMEOUT, _REPLY_TIMEOUT = 10, 300
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def base_url(url: str | None) -> str:
    """Check a server's address, and return it without the path of the endpoint.

    The messages do not repeat the address, since a faulty one may hold a secret.

    >>> base_url("http://localhost:8080/v1/chat/completions")
    'http://localhost:8080/v1'
    """
    example = "such as http://localhost:11434/v1"
    if not url:
        raise LabelsiftError(f"a judge has no default address: give --url, {example}, or set judge_url")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise LabelsiftError(f"the judge's URL is not an http or https address: give one {example}")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise LabelsiftError(
            f"the judge's URL is shown and stored, so it may hold no password or query: put the key in {KEY_VARIABLE}"
        )
    return url.rstrip("/").removesuffix("/chat/completions")


@dataclass(frozen=True)
class Completion:
    """What we use of a server's successful response."""

    content: str
    refused: bool
    cut_off: bool
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Connection:
    """A pool of connections to one chat-completions server. Threads may share it."""

    def __init__(self, url: str) -> None:
        import openai

        self.key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise LabelsiftError(f"{KEY_VARIABLE} holds a character that no key has: set it again")
        http_client = openai.DefaultHttpxClient(
            event_hooks={"request": [self._set_headers]},
            # Texts go to the named address only: not where it redirects to, and not to a proxy if it is local.
            follow_redirects=False,
            trust_env=urlsplit(url).hostname not in _THIS_MACHINE,
        )
        # The package's own retries would also repeat a request that failed for a spent quota.
        self._client = openai.OpenAI(
            base_url=url,
            api_key="unused",
            http_client=http_client,
            max_retries=0,
            timeout=openai.Timeout(_REPLY_TIMEOUT, connect=_CONNECT_TIMEOUT),
        )

    def _set_headers(self, request: Any) -> None:
        """Replace all headers. The package fills some from OPENAI_* variables, which are meant for another host."""
        request.headers.clear()
        request.headers.update(
            {
                "Host": request.url.netloc.decode(),
                "User-Agent": f"labelsift/{__version__}",
                "Accept": "application/json",
                "Content-Type": "application/json",
                "Content-Length": str(len(request.content)),
            }
        )
        if self.key:
            request.headers["Authorization"] = f"Bearer {self.key}"

    def complete(self, request: dict[str, Any]) -> Completion:
        """Send one request, once. Any failure is a `ServerError`, whose message does not hold the key."""
        import openai

        try:
            body = self._client.post("/chat/completions", body=request, cast_to=str)
        except openai.APIStatusError as error:
            raise server_error(
                error.status_code, error.response.headers, self._without_key(error.response.text)
            ) from None
        except openai.APIConnectionError as error:
            cause = error.__cause__ or error
            # The classes belong to the HTTP library, which differs between the package's releases.
            unreachable = type(cause).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError")
            problem = Problem.UNREACHABLE if unreachable else Problem.PASSING
            raise ServerError(problem, self._without_key(f"{type(cause).__name__}: {cause}")) from None
        try:
            return _completion(json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError):
            # Gateways report some failures with status 200.
            raise server_error(200, {}, self._without_key(body) or "an empty response") from None

    def _without_key(self, text: str) -> str:
        # Local servers are often given a dummy key of a letter or two, which would be found in every word.
        return text.replace(self.key, "***") if len(self.key) > 3 else text

    def close(self) -> None:
        """Close the connections."""
        self._client.close()


def _completion(response: Any) -> Completion:
    """Raises a built-in error if the response is not a chat completion."""
    choice, usage = response["choices"][0], response.get("usage") or {}
    finish_reason = choice.get("finish_reason") or ""
    if finish_reason == "error":
        raise ValueError(finish_reason)
    # Gemini adds its cause to the reason, and may leave out the message.
    filtered = finish_reason.startswith(("content_filter", "refusal"))
    message = {} if filtered else choice["message"]
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    return Completion(
        content,
        refused=filtered or bool(message.get("refusal")),
        cut_off=finish_reason == "length",
        prompt_tokens=int(usage.get("prompt_tokens") or 0),
        completion_tokens=int(usage.get("completion_tokens") or 0),
    )
