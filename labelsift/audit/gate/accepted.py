"""The accepted file: the faults that people have looked at, and why they stand."""

import tomllib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from labelsift.audit.gate.faults import Fault, FaultKind
from labelsift.base.errors import LabelsiftError
from labelsift.base.strings import well_formed

_QUOTED_CHARS = 100


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """It applies to the faults with its kind and its fingerprint, wherever in the file they are."""

    kind: FaultKind
    fingerprint: str
    reason: str


class _File(msgspec.Struct, forbid_unknown_fields=True):
    accepted: list[Entry] = []


def read_accepted(path: str | Path) -> list[Entry]:
    """The entries of an accepted file. An empty file has none."""
    try:
        entries = msgspec.convert(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")), _File).accepted
    except OSError as error:
        raise LabelsiftError(f"cannot read {path}: {error.strerror}; check --accepted, or make it empty") from None
    except (UnicodeError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise LabelsiftError(
            f"{path} is no accepted file ({error}): it is TOML in UTF-8, with entries as --format accepted prints them"
        ) from None
    if unexplained := [entry for entry in entries if not entry.reason.strip()]:
        raise LabelsiftError(
            f"the entry {unexplained[0].fingerprint} of {path} has an empty reason: write there why the row is right"
        )
    return entries


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text) + "\n"


def entries_text(faults: Iterable[Fault], reason: str = "") -> str:
    """Entries that accept these faults, to append to an accepted file."""
    # A JSON string is a TOML string too, but for the one control character that JSON leaves as it is.
    quoted = msgspec.json.encode(well_formed(reason)).decode().replace("\x7f", "\\u007f")
    entries: dict[tuple[str, str], str] = {}
    for fault in faults:
        comments = _comment(fault.why) + (_comment(fault.text[:_QUOTED_CHARS]) if fault.text else "")
        values = f'kind = "{fault.kind}"\nfingerprint = "{fault.fingerprint}"\nreason = {quoted}\n'
        entries.setdefault((fault.kind, fault.fingerprint), f"\n{comments}[[accepted]]\n{values}")
    return "".join(entries.values())
