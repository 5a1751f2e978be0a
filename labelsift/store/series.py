"""Runs, models, nights and rankings: numbered editions of a record and its parts, of which the last two are kept."""

import io
import os
from collections.abc import Mapping
from itertools import chain
from tokenize import TokenError
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from labelsift.base.arrays import Array, read_array
from labelsift.store.backend import Backend, DamagedError
from labelsift.store.documents import Documents, read_blob, write_blob
from labelsift.store.head import Basis, Edition, Head, OvertakenError

R = TypeVar("R")
T = TypeVar("T")


class Series(Generic[R]):
    """A part is named `TAG/NAME`, after the edition that wrote it."""

    def __init__(self, backend: Backend, head: Head, name: str, record: type[R], *, logged: bool = False) -> None:
        """A `logged` series keeps the records of all its editions."""
        self._backend, self._head, self._name, self._record = backend, head, name, record
        self._log = Documents(backend, name, record) if logged else None
        # The number of each tag that has parts, published or not.
        self._tags = Documents(backend, f"{name} tags", int)

    def kept(self) -> list[Edition]:
        """Newest first."""
        return self._head.state.of_series(self._name)

    def latest(self) -> Edition | None:
        """The newest published edition."""
        return next(iter(self.kept()), None)

    def next_edition(self, basis: Basis) -> Edition:
        """A new edition to write, with a tag that no other writer has."""
        number = 1 + max((edition.number for edition in self.kept()), default=0)
        return Edition(self._name, number, f"{number}-{os.urandom(4).hex()}", basis)

    def write(self, edition: Edition, record: R, parts: Mapping[str, Any]) -> Edition:
        """Store an edition that is yet to be published. A part is an array, or anything that JSON holds."""
        self._tags.put({edition.tag: edition.number})
        for name, part in chain(parts.items(), [(f"{edition.tag}/record", record)]):
            file = io.BytesIO()
            np.save(file, part) if isinstance(part, np.ndarray) else file.write(msgspec.json.encode(part))
            write_blob(self._backend, f"{self._name} {edition.tag}", name, file.getvalue())
        return edition

    def _bytes(self, name: str) -> bytes:
        data = read_blob(self._backend, f"{self._name} {name.partition('/')[0]}", name)
        if data is None:
            tags = {
                tag
                for edition in Head(self._backend).refresh().of_series(self._name)
                for tag in (edition.tag, *edition.needs)
            }
            if name.partition("/")[0] in tags:
                raise DamagedError(self._backend.name, f"the part {name} of its {self._name} is missing")
            raise OvertakenError(f"newer jobs have replaced the {self._name} that was being read: run this again")
        return data

    def array(self, name: str) -> Array:
        """A stored array, by its name."""
        data = self._bytes(name)
        try:
            return read_array(io.BytesIO(data))
        except (ValueError, EOFError, SyntaxError, TypeError, TokenError):
            # Only a part that has no checksum gets this far.
            raise DamagedError(self._backend.name, f"the part {name} of its {self._name} cannot be read") from None

    def value(self, name: str, type_: type[T]) -> T:
        """A stored JSON value, by its name."""
        return msgspec.json.decode(self._bytes(name), type=type_)

    def record(self, edition: Edition) -> R:
        """The record that describes an edition."""
        return self.value(f"{edition.tag}/record", self._record)

    def history(self) -> list[R]:
        """Oldest first. A job may have been killed between publishing and logging."""
        logged = {int(number): record for number, record in (self._log.read() if self._log else {}).items()}
        logged |= {edition.number: self.record(edition) for edition in self.kept() if edition.number not in logged}
        last = max((edition.number for edition in self.kept()), default=0)
        return [logged[number] for number in sorted(logged) if number <= last]

    def tidy(self) -> None:
        """Log what is published, and remove the parts that it does not need, those of killed jobs too."""
        kept = self.kept()
        if self._log:
            self._log.put({edition.number: self.record(edition) for edition in kept})
        needed = {tag for edition in kept for tag in (edition.tag, *edition.needs)}
        for tag, number in self._tags.read().items():
            if tag not in needed and number <= kept[0].number:
                self._backend.discard(f"{self._name} {tag}")
                self._tags.discard([tag])
