"""Hashing and repairing strings."""

from xxhash import xxh3_64_intdigest


def stable_hash(text: str) -> int:
    """63 bits, so that both stores hold it as an integer. Stored hashes make this part of the format."""
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) >> 1


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can spell and UTF-8 cannot."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
