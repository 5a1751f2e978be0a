"""The cache of embeddings, by model and cleaned text, so that each text is embedded once."""

from collections.abc import Mapping, Sequence

from labelsift.store.core import Store
from labelsift.strings import stable_hash


def _kind(model: str) -> str:
    return f"vectors {stable_hash(model):x}"


def cached_vectors(store: Store, model: str, text_hashes: Sequence[int]) -> dict[int, bytes]:
    found = store.backend.get(_kind(model), [str(text_hash) for text_hash in text_hashes])
    return {int(key): vector for key, vector in found.items()}


def cache_vectors(store: Store, model: str, vectors: Mapping[int, bytes]) -> None:
    store.backend.put("embedder", {_kind(model): model.encode()})
    store.backend.put(_kind(model), {str(text_hash): vector for text_hash, vector in vectors.items()})


def forget_vectors(store: Store, text_hashes: Sequence[int]) -> None:
    if text_hashes:
        for kind in store.backend.get("embedder"):
            store.backend.discard(kind, [str(text_hash) for text_hash in text_hashes])
