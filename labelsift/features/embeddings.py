"""Sentence embeddings of a model in a folder or on Hugging Face, by sentence-transformers or by ONNX Runtime."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from labelsift.base.arrays import Array
from labelsift.base.chunks import chunked
from labelsift.base.errors import LabelsiftError
from labelsift.features.reference import split_pair

_ONNX_FILES = ("onnx/model.onnx", "model.onnx")
_TORCH_FILES = ("model.safetensors", "pytorch_model.bin")
_VOCABULARY = "tokenizer.json"
_DEFAULT_TOKENS = 256
# transformers saves a huge number as the length of a tokenizer that has no limit.
_NO_LIMIT = 1_000_000
_BATCH = 16
_POOLINGS: dict[str, Callable[[Array], Array]] = {
    "mean": lambda tokens: tokens.mean(1),
    "cls": lambda tokens: tokens[:, 0],
}
_LIBRARY = "sentence-transformers, from the `encoders` extra: pip install '.[encoders]' in the checkout"


def _was_fetched(model: str) -> bool:
    """Whether the cache holds this model, so that a file that is not there is one that the model lacks."""
    from huggingface_hub import try_to_load_from_cache

    return any(isinstance(try_to_load_from_cache(model, name), str) for name in (*_TORCH_FILES, _VOCABULARY))


def _find(model: str, *names: str) -> str | None:
    """The path of the first of these files that the model has."""
    if Path(model).is_dir():
        return next((str(path) for name in names if (path := Path(model, name)).is_file()), None)
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    for name in names:
        try:
            return str(hf_hub_download(model, name))
        except LocalEntryNotFoundError as error:
            # This usually means that the hub was not reached. But a mirror's plain 404 is reported in the same way.
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            if status != 404 and not _was_fetched(model):
                raise LabelsiftError(
                    f"cannot reach Hugging Face for {model!r}, which is not in its cache: connect to the network"
                    " and unset HF_HUB_OFFLINE, or give the model's folder"
                ) from None
        except EntryNotFoundError:
            continue
        except Exception as error:  # The client's errors share no base class across its versions.
            raise LabelsiftError(
                f"cannot get {model!r} from Hugging Face ({type(error).__name__}): give a folder, or the name of a"
                " model such as sentence-transformers/all-MiniLM-L6-v2"
            ) from None
    return None


def _config(model: str, name: str) -> Any:
    return json.loads(Path(path).read_bytes()) if (path := _find(model, name)) else {}


def _pooling(model: str) -> Callable[[Array], Array]:
    """An export with no configuration is pooled by the mean, as sentence-transformers would."""
    modes, refused = ["mean"], []
    for module in _config(model, "modules.json") or [{"type": "Pooling", "path": "1_Pooling"}]:
        if (kind := module["type"].rpartition(".")[2]) == "Pooling":
            config = _config(model, f"{module['path']}/config.json")
            flags = [name for name, on in config.items() if on is True and name.startswith("pooling_mode_")]
            stated = config.get("pooling_mode") or [re.sub("^pooling_mode_|_tokens?$", "", name) for name in flags]
            modes = [stated] if isinstance(stated, str) else stated or modes
        elif kind not in ("Transformer", "Normalize"):
            refused.append(f"a {kind} layer")
    refused += [f"{' and '.join(modes)} pooling"] * (len(modes) > 1 or modes[0] not in _POOLINGS)
    refused += ["a prompt"] * bool(_config(model, "config_sentence_transformers.json").get("default_prompt_name"))
    if refused:
        raise LabelsiftError(f"{model} has {refused[0]}, which its ONNX weights lack: use its own with {_LIBRARY}")
    return _POOLINGS[modes[0]]


def _most_tokens(model: str) -> int:
    """How much of a text the model reads. sentence-transformers saves this with the tokenizer since its version 6."""
    if stated := _config(model, "sentence_bert_config.json").get("max_seq_length"):
        return int(stated)
    stated = _config(model, "tokenizer_config.json").get("model_max_length") or _NO_LIMIT
    tokens = int(stated) if stated < _NO_LIMIT else _DEFAULT_TOKENS
    positions = _config(model, "config.json").get("max_position_embeddings") or 0
    return min(tokens, int(positions)) if positions > 0 else tokens


class _Onnx:
    def __init__(self, model: str) -> None:
        from onnxruntime import InferenceSession
        from tokenizers import Tokenizer

        weights = _find(model, *_ONNX_FILES)
        _find(model, *(f"{name}_data" for name in _ONNX_FILES))  # A large model's weights, fetched to lie beside it.
        self._pool, most_tokens = _pooling(model), _most_tokens(model)
        # The vocabulary is fetched last, so that `_was_fetched` is never true of half a model.
        if not (weights and (vocabulary := _find(model, _VOCABULARY))):
            raise LabelsiftError(f"{model} has no {_ONNX_FILES[0]} with a {_VOCABULARY}: any other needs {_LIBRARY}")
        self._tokenizer = Tokenizer.from_file(vocabulary)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(most_tokens)
        self._session = InferenceSession(weights, providers=["CPUExecutionProvider"])

    def encode(self, texts: list[str | tuple[str, str]]) -> Array:
        """A vector for each text or pair of texts."""
        # Only texts of one length share a batch: padding would make a vector depend on its neighbours.
        by_length = defaultdict(list)
        for position, encoding in enumerate(self._tokenizer.encode_batch(texts)):
            by_length[len(encoding.ids)].append((position, encoding.ids, encoding.type_ids))
        vectors: dict[int, Array] = {}
        for batch in (batch for alike in by_length.values() for batch in chunked(alike, _BATCH)):
            positions, ids, types = zip(*batch, strict=True)
            vectors.update(zip(positions, self._embed(np.array(ids, np.int64), np.array(types, np.int64)), strict=True))
        return np.array([vectors[position] for position in range(len(texts))])

    def _embed(self, ids: Array, types: Array) -> Any:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": types}
        output = self._session.run(None, {each.name: inputs[each.name] for each in self._session.get_inputs()})[0]
        return self._pool(output) if output.ndim == 3 else output


@contextmanager
def loading(model: str, flag: str, extra: str) -> Iterator[None]:
    """Names what goes wrong as a pretrained model is loaded. Its libraries raise plain exceptions."""
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        yield
    except LabelsiftError:
        raise
    except ImportError:
        raise LabelsiftError(f"{flag} needs the `{extra}` extra: pip install '.[{extra}]' in the checkout") from None
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise LabelsiftError(f"cannot load {model!r} ({cause}): give {flag} a model's name or folder") from error


@contextmanager
def naming_lack_of_memory(model: str, flag: str) -> Iterator[None]:
    """Turns PyTorch's errors about memory into ours. Only on CUDA do they have a class of their own."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, RuntimeError) and not re.search("out of memory|can't allocate memory", str(error)):
            raise
        raise LabelsiftError(
            f"there is too little memory for {model!r}: close other programs that use the GPU or the memory, or give"
            f" {flag} a smaller model"
        ) from None


class Embedder:
    """Vectors of unit length, with the model's own pooling, prompt and length."""

    def __init__(self, model: str) -> None:
        self._model = model
        with loading(model, "--embed", "embed"), naming_lack_of_memory(model, "--embed"):
            if find_spec("sentence_transformers") and (_find(model, *_TORCH_FILES) or not _find(model, *_ONNX_FILES)):
                from sentence_transformers import SentenceTransformer

                self._encode: Any = partial(SentenceTransformer(model).encode, show_progress_bar=False)
            else:
                self._encode = _Onnx(model).encode
            self._encode(["a", "a a"])  # Some models load, and then cannot read a batch of texts.

    def __call__(self, texts: Sequence[str]) -> Array:
        # The two texts of a pair are read together, so that a long first one cannot push the second out.
        items = [split_pair(text) for text in texts]
        # sentence-transformers takes single texts or pairs, but not both in one call.
        kinds = [[row for row, item in enumerate(items) if isinstance(item, kind)] for kind in (str, tuple)]
        with naming_lack_of_memory(self._model, "--embed"):
            parts = [np.asarray(self._encode([items[row] for row in rows]), np.float32) for rows in kinds if rows]
        vectors = np.concatenate(parts)[np.argsort(kinds[0] + kinds[1])]
        result: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return result
