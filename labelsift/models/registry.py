"""Every model. An audit uses all that have what they need."""

from labelsift.models import classifier, encoder, generative, linear, neighbours, supplied, vw
from labelsift.models.contract import Model, Need

MODELS: dict[str, Model] = {
    "vw": vw.MODEL,
    "generative": generative.MODEL,
    "linear": linear.MODEL,
    "neighbours": neighbours.MODEL,
    "encoder": encoder.MODEL,
    "supplied": supplied.MODEL,
    "classifier": classifier.MODEL,
}


def models_given(*needs: Need | None) -> tuple[str, ...]:
    """The names of the models that need no more than the texts and these."""
    return tuple(name for name, model in MODELS.items() if model.needs in (None, *needs))


def online_models() -> tuple[str, ...]:
    """The names of the models that can learn a portion at a time."""
    return tuple(name for name, model in MODELS.items() if model.online)
