"""Hashing and repairing strings."""

import re

from xxhash import xxh3_64_intdigest

_GUARDED = re.compile("' *[-=+@\t\r]")


def stable_hash(text: str) -> int:
    """63 bits, so that both stores hold it as an integer. Stored hashes make this part of the format."""
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) >> 1


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can spell and UTF-8 cannot."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def unguarded(cell: str) -> str:
    """A cell of a CSV that labelsift laid out, without the apostrophe before what would look like a formula."""
    return cell[1:] if _GUARDED.match(cell) else cell
