"""What an audit can be asked for."""

from dataclasses import dataclass, field, replace
from typing import Any

from labelsift.audit.detectors import DEFAULT, DETECTOR_NAMES
from labelsift.errors import LabelsiftError, listing
from labelsift.store.settings import Settings
from labelsift.stream.matrices import Matrix

SETTING_NAMES = ("folds", "repeats", "seed", "ignore_groups", "embed")
MODEL_NAMES = ("vw", "generative", "linear", "neighbours", "supplied", "classifier")
# Examples times classes up to which an audit averages three fold splits. One split of a small set is
# noisy, and two more cost little.
_SMALL = 100_000


@dataclass(frozen=True)
class AuditOptions:
    # Replacements, for this audit, of the stored settings in `SETTING_NAMES`.
    settings: dict[str, Any] = field(default_factory=dict)
    detector: str = DEFAULT
    # Empty for every model that has what it needs.
    models: tuple[str, ...] = ()
    vectors: Matrix | None = None
    probabilities: Matrix | None = None
    classifier: Any = None
    exact: bool = False
    jobs: int | None = None
    scheduler: str | None = None

    def resolved(self, stored: Settings) -> tuple["AuditOptions", Settings]:
        """These options with the models named, and the settings in force. Fails on what cannot work."""
        settings = stored.changed({name: value for name, value in self.settings.items() if value is not None})
        if self.detector not in DETECTOR_NAMES:
            raise LabelsiftError(f"there is no detector {self.detector!r}: choose from {', '.join(DETECTOR_NAMES)}")
        if unknown := [name for name in self.models if name not in MODEL_NAMES]:
            raise LabelsiftError(f"there is no model {listing(unknown)}: choose from {', '.join(MODEL_NAMES)}")
        vectors = None if self.vectors or settings.embed else "--vectors or --embed"
        lacking = {
            "linear": vectors,
            "neighbours": vectors,
            "supplied": None if self.probabilities else "--probabilities",
            "classifier": None if self.classifier is not None else "a classifier, given through the Python API",
        }
        for name in self.models:
            if lacking.get(name):
                raise LabelsiftError(f"the model {name} needs {lacking[name]}")
        return replace(
            self, models=tuple(m for m in MODEL_NAMES if m in (self.models or [m]) and not lacking.get(m))
        ), settings


def repeats_for(settings: Settings, examples: int, classes: int) -> int:
    return settings.repeats or (3 if examples * classes <= _SMALL else 1)
