"""Reading single keys from the terminal."""

import codecs
import os
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

ESCAPE = "\x1b"
_ARROWS = {b"A": "up", b"B": "down", b"C": "right", b"D": "left"}
# Windows gives a special key as one of two prefixes and a letter, and click joins the two.
_WINDOWS_ARROWS = {"H": "up", "P": "down", "M": "right", "K": "left"}
_WINDOWS_PREFIXES = ("\x00", "\xe0")


def _read_on_windows() -> str:
    key = click.getchar()
    if len(key) == 2 and key[0] in _WINDOWS_PREFIXES:
        return _WINDOWS_ARROWS.get(key[1], "")
    return key


@contextmanager
def keyboard() -> Iterator[Callable[[], str]]:
    """A function that waits for one key. Keys typed while the screen is busy are kept, in order."""
    if sys.platform == "win32":
        yield _read_on_windows
        return
    import termios
    import tty

    terminal = sys.stdin.fileno()
    decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def waiting() -> bytes:
        return os.read(terminal, 1) if select.select([terminal], [], [], 0.03)[0] else b""

    def read() -> str:
        key = ""
        while not key:
            if not (byte := os.read(terminal, 1)) or byte == b"\x04":
                raise EOFError
            key = decoder.decode(byte)
        if key != ESCAPE or waiting() not in (b"[", b"O"):
            return key
        # The whole sequence is one key: its last letter must not count as a verdict.
        while (byte := waiting()) and byte < b"@":
            pass
        return _ARROWS.get(byte, "")

    before = termios.tcgetattr(terminal)
    tty.setcbreak(terminal, termios.TCSANOW)
    try:
        yield read
    finally:
        termios.tcsetattr(terminal, termios.TCSANOW, before)
