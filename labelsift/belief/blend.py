"""Blending the models' signals into the evidence and the noise that the posterior is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelsift.base.arrays import Array
from labelsift.base.metrics import kappa
from labelsift.belief.annotator_noise import AnnotatorNoise, Votes, fit_annotator_noise
from labelsift.belief.corpus import Corpus
from labelsift.belief.noise import fit_noise
from labelsift.belief.posterior import posterior
from labelsift.belief.tag_noise import tag_noise
from labelsift.models.panel import pooled
from labelsift.models.probabilities import Probabilities, candidates
from labelsift.models.registry import MODELS
from labelsift.models.tags import membership

# The noise matrices are fitted on a sample, so that their cost does not grow with the store.
_NOISE_SAMPLE, _NOISE_SAMPLE_PER_CLASS = 30_000, 100
_VOTES_SAMPLE = 200_000
# A noise matrix can be told from its model's own mistakes only where the model separates the classes. Between these
# separabilities its model's share against Vowpal Wabbit rises between these. docs/benchmarks.md leaves each set out.
SEPARABILITIES, SHARES = (0.47, 0.65), (0.1, 0.6)
# A model of vectors counts for nothing, or in full, at these shares of the best model's kappa.
_KAPPAS = (0.8, 1.0)
# The log-odds that a label gains, so that the scores come near the rates of the benchmark sets: where the classes
# are inseparable, and for each e-fold of the classes beyond eight. The models' doubt is then mostly their own.
_TRUST_IF_INSEPARABLE, _TRUST_BY_CLASSES, _FEW_CLASSES = 0.6, 1.3, 8
# A class is rare beside one that is this many times as large. Between these sizes it comes to be learnt, and until
# then this share of its examples goes undoubted. One that is smaller still is a tiny class, which table.py deals with.
_RARE_BESIDE, _LEARNT_FROM, _UNDOUBTED_SHARE, _TOO_FEW = 5, (75, 200), 0.8, 10


@dataclass(frozen=True)
class Blend:
    """How an audit weighs its models, its labels and their annotators."""

    weights: dict[str, float]
    # For the models that have a noise matrix: the shift of each class's logit, and last their scale.
    calibrations: dict[str, Array]
    # (true class, label) The weighted sum of the noise matrices' logs.
    noise: Array
    annotator_noise: AnnotatorNoise | None = None

    def evidence(self, classes: Array, signals: Mapping[str, Array], votes: Votes | None = None) -> Array:
        """`signals` holds each model's log-probabilities of `classes`."""
        total = np.zeros(classes.shape, np.float32)
        for name, weight in self.weights.items():
            fit = self.calibrations.get(name)
            total += weight * (signals[name] if fit is None else fit[-1] * signals[name] + fit[classes])
        return (
            total + self.annotator_noise.evidence(votes, classes, self.noise)
            if self.annotator_noise and votes
            else total
        )

    def with_annotator_noise(self, signals: Mapping[str, Probabilities], votes: Votes) -> "Blend":
        """With a noise matrix for each annotator, if there are several."""
        if len(np.unique((votes := votes.within(slice(0, _VOTES_SAMPLE))).annotators)) < 2:
            return self
        sample = {name: p.take(slice(_VOTES_SAMPLE)) for name, p in signals.items()}
        classes = candidates(list(sample.values()))
        evidence = self.evidence(classes, {name: p.at(classes) for name, p in sample.items()})
        return replace(self, annotator_noise=fit_annotator_noise(votes, classes, evidence, len(self.noise)))

    def fair_to_rare_classes(self, signals: Mapping[str, Probabilities], counts: Array) -> "Blend":
        """With each rare class's label trusted so much more that a usual example of it is not doubted.

        Models cannot learn a class from a few dozen examples, and so doubt nearly all of them. That says nothing of
        any one. A class with hundreds of examples has been learnt, and if most are doubted they may well be wrong.
        """
        labels, noise = next(iter(signals.values())).labels, self.noise.copy()
        unlearnt = (
            np.interp(counts, _LEARNT_FROM, (1, 0)) * (counts * _RARE_BESIDE <= counts.max()) * (counts >= _TOO_FEW)
        )
        rows = np.flatnonzero(unlearnt[labels])
        if not len(rows):
            return self
        rare = {name: p.take(rows) for name, p in signals.items()}
        classes = candidates(list(rare.values()))
        evidence = self.evidence(classes, {name: p.at(classes) for name, p in rare.items()})
        doubt = posterior(classes, evidence, noise, labels[rows]).doubt(labels[rows])
        for label in np.unique(labels[rows]).tolist():
            usual = np.quantile(doubt[labels[rows] == label], _UNDOUBTED_SHARE)
            noise[label, label] += unlearnt[label] * max(usual, 0)
        return replace(self, noise=noise)

    def saved(self, tag: str) -> dict[str, Array]:
        """The arrays that `load` needs, by their names in a run."""
        arrays = {"noise": self.noise, "weights": np.array(list(self.weights.values()))}
        arrays |= {f"calibration {name}": each for name, each in self.calibrations.items()}
        arrays |= {
            f"habit {name}": each
            for name, each in vars(self.annotator_noise or AnnotatorNoise(*np.zeros((2, 0)))).items()
        }
        return {f"{tag}/{name}": each for name, each in arrays.items()}

    @staticmethod
    def load(array: Callable[[str], Array], tag: str, models: Sequence[str]) -> "Blend":
        """From what `saved` gave."""
        calibrations = {name: array(f"{tag}/calibration {name}") for name in models if MODELS[name].noise_matrix}
        weights = dict(zip(models, array(f"{tag}/weights").tolist(), strict=True))
        annotator_noise = AnnotatorNoise(array(f"{tag}/habit keys"), array(f"{tag}/habit counts"))
        return Blend(
            weights, calibrations, array(f"{tag}/noise"), annotator_noise if len(annotator_noise.keys) else None
        )


def _weights(sample: Mapping[str, Probabilities], separable: float) -> dict[str, float]:
    """Where the classes are inseparable, errors are mostly scattered, and so agreeing with the labels is a merit."""
    kappas = {name: kappa(p.labels, p.best, p.size) for name, p in sample.items()}
    best, share = max(1e-9, *kappas.values()), float(np.interp(separable, (0, 1), SHARES))
    weights = {}
    for name, model in ((name, MODELS[name]) for name in sample):
        weights[name] = model.weight
        if model.needs == "vectors":
            weights[name] *= max(separable**2, float(np.interp(kappas[name] / best, _KAPPAS, (0.05, 1))))
        elif model.noise_matrix:
            weights[name] = MODELS["vw"].weight * share / (1 - share)
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def fit_blend(signals: Mapping[str, Probabilities], tags: Array | None = None) -> Blend:
    """The examples must be in random order, as a corpus is: noise is estimated from the first ones."""
    size = next(iter(signals.values())).size
    sample = {name: p.take(slice(max(_NOISE_SAMPLE, _NOISE_SAMPLE_PER_CLASS * size))) for name, p in signals.items()}
    if tags is not None:
        scale, slips = tag_noise(pooled(sample), tags)
        calibration = np.append(np.zeros(size, np.float32), np.float32(scale))
        return Blend(dict.fromkeys(sample, 1 / len(sample)), dict.fromkeys(sample, calibration), slips)
    fits = {name: fit_noise(p) for name, p in sample.items() if MODELS[name].noise_matrix}
    separable = float(np.interp(next((fit.separability for fit in fits.values()), 0), SEPARABILITIES, (0, 1)))
    weights, shares = _weights(sample, separable), np.bincount(next(iter(sample.values())).labels)
    shares = shares[shares > 0] / shares.sum()
    many = max(0.0, float(-(shares * np.log(shares)).sum() - np.log(_FEW_CLASSES)))
    noise = np.eye(size, dtype=np.float32) * (_TRUST_IF_INSEPARABLE * (1 - separable) + _TRUST_BY_CLASSES * many)
    for name, fit in fits.items():
        noise += weights[name] * np.log(fit.matrix)
    return Blend(weights, {name: np.append(fit.shifts, np.float32(fit.scale)) for name, fit in fits.items()}, noise)


def blend_for(corpus: Corpus, signals: Mapping[str, Probabilities]) -> Blend:
    """An audit's blend, fitted without the test set."""
    if corpus.is_test.any():
        signals, corpus = {name: p.take(~corpus.is_test) for name, p in signals.items()}, corpus.take(~corpus.is_test)
    tags = membership(corpus.classes)
    blend = fit_blend(signals, tags).with_annotator_noise(signals, corpus.placed_votes())
    counts = np.bincount(corpus.labels, minlength=len(corpus.classes))
    return blend if tags is not None else blend.fair_to_rare_classes(signals, counts)
