"""Where a server is reached, and the keys that let its owner in."""

import secrets
import threading

from labelsift.service.inviting import new_key

MAX_REQUEST_BYTES = 1 << 20


class Access:
    """The owner's keys are never stored, so they end when the server stops."""

    def __init__(self, origin: str, *, on_loopback: bool) -> None:
        self.origin = origin
        self.on_loopback = on_loopback
        self.owner_key = new_key()
        self._launch_key: str | None = None
        self._redeeming = threading.Lock()

    def new_launch_key(self) -> str:
        """A key that works once, for the browser that `serve` starts. The page trades it for the owner's key.

        Every user of the machine can read a program's arguments, so the owner's key must not be among them.
        """
        self._launch_key = new_key()
        return self._launch_key

    def redeem_launch_key(self, key: str) -> bool:
        """Whether this is the launch key. If so, it will not work again."""
        with self._redeeming:
            if self._launch_key and secrets.compare_digest(key.encode(), self._launch_key.encode()):
                self._launch_key = None
                return True
            return False
