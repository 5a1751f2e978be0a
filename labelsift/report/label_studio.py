"""Label Studio's tasks, and the labelling configuration that matches them."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from labelsift.labels.tags import spelt_out
from labelsift.review.verdict_files import AMBIGUOUS, DROP
from labelsift.stream.options import TASK_ID


def label_studio_task(row: Mapping[str, Any]) -> dict[str, Any]:
    data = {name: value for name, value in row.items() if name not in ("id", "label")}
    predicted = row["label"] if row.get("suggested") is None else row["suggested"]
    choices = predicted if isinstance(predicted, list) else [predicted]
    result = [{"from_name": "verdict", "to_name": "text", "type": "choices", "value": {"choices": choices}}]
    prediction = {"model_version": "labelsift", "score": row.get("score") or 0, "result": result}
    return {
        "data": {TASK_ID: row["id"], "current": spelt_out(row["label"]), **data},
        "predictions": [prediction] if predicted else [],
    }


def labelling_config(labels: Sequence[str], *, tags: bool) -> str:
    choices = "".join(f'    <Choice value="{escape(label)}"/>\n' for label in [*labels, AMBIGUOUS, DROP])
    kind = "multiple" if tags else "single"
    return (
        '<View>\n  <Text name="text" value="$text"/>\n  <Header value="Current label: $current"/>\n'
        f'  <Choices name="verdict" toName="text" choice="{kind}" showInline="true">\n{choices}  </Choices>\n</View>\n'
    )
