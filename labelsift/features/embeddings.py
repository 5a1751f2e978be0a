"""Sentence embeddings on ONNX Runtime, from a folder or a Hugging Face repository."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from labelsift.arrays import Array
from labelsift.errors import LabelsiftError

_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_MAX_TOKENS = 256
_BATCH = 16


def _locate(model: str, names: Sequence[str]) -> str:
    if Path(model).is_dir():
        for name in names:
            if Path(model, name).is_file():
                return str(Path(model, name))
        raise LabelsiftError(f"the folder {model} has no {' or '.join(names)}: give --embed an ONNX export")

    from huggingface_hub import hf_hub_download

    for name in names:
        try:
            return str(hf_hub_download(model, name))
        except Exception as error:  # The client's errors share no base class across its versions.
            cause = type(error).__name__
    raise LabelsiftError(
        f"cannot get {names[0]} of {model!r} from Hugging Face ({cause}): give --embed a folder, or the name"
        " of a model with ONNX weights, such as Xenova/all-MiniLM-L6-v2"
    )


class Embedder:
    """Mean-pooled, unit-length vectors of the first 256 tokens of a text."""

    def __init__(self, model: str) -> None:
        try:
            from onnxruntime import InferenceSession
            from tokenizers import Tokenizer, Truncation
        except ImportError:
            raise LabelsiftError("--embed needs the `embed` extra: pip install '.[embed]' in the checkout") from None
        weights, vocabulary = _locate(model, _MODEL_FILES), _locate(model, ["tokenizer.json"])
        try:
            self._tokenizer = Tokenizer.from_file(vocabulary).compile()
            self._session = InferenceSession(weights, providers=["CPUExecutionProvider"])
        except Exception as error:  # Both libraries raise plain exceptions.
            raise LabelsiftError(f"cannot load {model!r} ({error}): give --embed an ONNX export") from error
        self._truncation = Truncation(_MAX_TOKENS)

    def __call__(self, texts: Sequence[str]) -> Array:
        # Only texts of one length share a batch: padding would make a vector depend on its neighbours.
        by_length: dict[int, list[tuple[int, list[int]]]] = {}
        encodings = self._tokenizer.encode_batch(list(texts), padding=None, truncation=self._truncation)
        for position, encoding in enumerate(encodings):
            by_length.setdefault(len(encoding.ids), []).append((position, list(encoding.ids)))
        vectors: dict[int, Array] = {}
        for alike in by_length.values():
            for start in range(0, len(alike), _BATCH):
                positions, ids = zip(*alike[start : start + _BATCH], strict=True)
                vectors.update(zip(positions, self._embed(np.array(ids, np.int64)), strict=True))
        return np.array([vectors[position] for position in range(len(texts))], np.float32)

    def _embed(self, ids: Array) -> Any:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {each.name: inputs[each.name] for each in self._session.get_inputs()})[0]
        pooled = output.mean(axis=1) if output.ndim == 3 else output
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
