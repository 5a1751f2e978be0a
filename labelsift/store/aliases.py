"""The other ways in which a source may name a post when it deletes it: by another id, or by its account."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from labelsift.store.backend import Backend
from labelsift.store.documents import Documents


def _posts_of(account: str) -> str:
    return f"posts of {account}"


class Aliases:
    """Each alias is also listed under its post, so that it can go when the post's row does."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        # By id, the (kind, key) of the documents that name the post.
        self._naming = Documents(backend, "naming", list[tuple[str, str]])

    def _list(self, documents: Iterable[tuple[str, str, str]]) -> None:
        """Each is (id, kind, key)."""
        added = defaultdict(set)
        for id_, kind, key in documents:
            added[id_].add((kind, key))
        known = self._naming.read(added)
        self._naming.put({id_: sorted(new.union(known.get(id_, ()))) for id_, new in added.items()})

    def add(self, aliases: Mapping[str, str]) -> None:
        """Remember these ids by their aliases."""
        self._list((id_, "alias", alias) for alias, id_ in aliases.items())
        self._backend.put("alias", {alias: id_.encode() for alias, id_ in aliases.items()})

    def ids_for(self, aliases: Sequence[str]) -> list[str]:
        """The ids that these aliases stand for."""
        return [id_.decode() for id_ in self._backend.get("alias", aliases).values()]

    def list_under(self, account: str, ids: Sequence[str]) -> None:
        """Remember an account's posts, where nothing in their rows names it."""
        self._list((id_, _posts_of(account), id_) for id_ in ids)
        self._backend.put(_posts_of(account), dict.fromkeys(ids, b""))

    def listed_under(self, account: str) -> list[str]:
        """What `list_under` was told."""
        return list(self._backend.get(_posts_of(account)))

    def forget(self, ids: Sequence[str]) -> None:
        """Remove all that names these posts."""
        keys = defaultdict(list)
        for kind, key in chain.from_iterable(self._naming.read(ids).values()):
            keys[kind].append(key)
        for kind, some in keys.items():
            self._backend.discard(kind, some)
        self._naming.discard(ids)
