"""Hugging Face's data sets and Polars frames as pandas frames. Neither library is imported, or needed."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

# The key in a frame's `attrs` of each column's class names, in the order of their numbers.
CLASSES = "labelsift_classes"


def _is_dataset(data: Any) -> bool:
    return hasattr(data, "features") and hasattr(data, "column_names") and hasattr(data, "__len__")


def _named(cell: Any, names: list[str]) -> Any:
    """-1 is unlabelled."""
    if pd.api.types.is_list_like(cell):
        return [_named(each, names) for each in cell]
    return None if pd.isna(cell) or cell < 0 else names[int(cell)]


def _from_dataset(dataset: Any) -> pd.DataFrame:
    frame: pd.DataFrame = dataset.to_pandas()
    classes = {}
    for column, feature in dataset.features.items():
        inner = feature[0] if isinstance(feature, list) else getattr(feature, "feature", feature)
        if names := getattr(inner, "names", None):
            frame[column] = pd.Series([_named(cell, names) for cell in frame[column]], frame.index, object)
            classes[column] = list(names)
    frame.attrs[CLASSES] = classes
    return frame


def as_pandas(data: Any) -> Any:
    """Anything else comes back as it is. A `DatasetDict` gets a `split` column, and an index of split and row."""
    if type(data).__module__.partition(".")[0] == "polars" and hasattr(data, "lazy"):
        return data.lazy().collect().to_pandas(integer_object_nulls=True)
    if _is_dataset(data):
        return _from_dataset(data)
    if not (isinstance(data, Mapping) and data and all(map(_is_dataset, data.values()))):
        return data
    parts = {str(split): _from_dataset(dataset) for split, dataset in data.items()}
    frame = pd.concat({split: part.assign(split=part.get("split", split)) for split, part in parts.items()})
    if "id" in frame and not frame["id"].is_unique:  # Each split is numbered by itself.
        frame["id"] = [
            f"{split}/{id_}" for split, id_ in zip(frame.index.get_level_values(0), frame["id"], strict=True)
        ]
    frame.attrs = next(iter(parts.values())).attrs
    return frame
