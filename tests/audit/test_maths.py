import numpy as np
import pytest
from cleanlab import count as cleanlab_count
from cleanlab import filter as cleanlab_filter
from cleanlab import rank as cleanlab_rank
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_ind
from sklearn.metrics import average_precision_score, cohen_kappa_score, precision_recall_fscore_support

from labelsift.audit.detectors import confident, mixture
from labelsift.audit.detectors.registry import DETECTORS
from labelsift.audit.simulation.planting import NOISES, partners, plant
from labelsift.base import metrics
from labelsift.base.arrays import log_softmax, sigmoid, softmax
from labelsift.belief.noise import fit_noise
from labelsift.models.probabilities import Probabilities, mean_logs
from labelsift.nightly.tracking import welch

seeds = st.integers(0, 10_000)


def noisy(seed, size=4, count=300, sharpness=3):
    """A dense table of probabilities, and labels of which a fifth are drawn at random."""
    rng = np.random.default_rng(seed)
    true = np.arange(count) % size
    table = softmax(rng.normal(size=(count, size)) + sharpness * np.eye(size)[true])
    return table, np.where(rng.random(count) < 0.2, rng.integers(0, size, count), true)


def test_a_worked_example():
    first = np.array([0.9, 0.8, 0.7, 0.45, 0.15, 0.1, 0.2, 0.3, 0.8, 0.4])
    p = Probabilities.from_table(np.column_stack([first, 1 - first]), np.repeat([0, 1], 5))
    assert confident.thresholds(p) == pytest.approx([0.6, 0.64])
    assert confident.confident_joint(p).tolist() == [[3, 1], [1, 3]]
    assert confident.calibrated_joint(p) == pytest.approx(np.array([[0.375, 0.125], [0.125, 0.375]]))
    assert np.flatnonzero(confident.by_confusion(p)).tolist() == [3, 4, 8]
    for flag in (confident.by_joint, confident.by_class, confident.by_noise_rate, confident.by_both):
        assert np.flatnonzero(flag(p)).tolist() == [4, 8]
    assert sigmoid(DETECTORS["prediction-error"].doubt(p))[[0, 4]] == pytest.approx([0, (1 + 0.85**2) / 2], abs=1e-6)


def test_a_collision_goes_to_the_most_probable_confident_class_as_in_the_paper():
    table = np.array([[0.98, 0.01, 0.01], [0.45, 0.3, 0.25], [0.8, 0.2, 0.0], [0.8, 0.0, 0.2]])
    assert confident.confident_classes(Probabilities.from_table(table, np.array([0, 0, 1, 2])))[1] == 1


@given(seeds, st.integers(2, 20))
def test_the_calibrated_joint_keeps_the_label_shares_whatever_the_order(seed, size):
    table, labels = noisy(seed, size)
    p, order = Probabilities.from_table(table, labels), np.random.default_rng(seed).permutation(len(labels))
    joint = confident.calibrated_joint(p)
    assert joint.sum(1) == pytest.approx(np.bincount(labels, minlength=size) / len(labels))
    assert confident.calibrated_joint(p.take(order)) == pytest.approx(joint)
    assert confident.by_joint(p).sum() == confident.confident_joint(p).sum() - confident.confident_joint(p).trace()
    assert abs(confident.by_class(p).sum() - len(p) * (1 - joint.trace())) <= size / 2


@pytest.mark.parametrize("seed", range(5))
def test_it_agrees_with_cleanlab_where_the_two_must(seed):
    """With every threshold above one half there are no collisions, and the package follows the paper."""
    table, labels = noisy(seed)
    p = Probabilities.from_table(table, labels)
    assert confident.thresholds(p).min() > 0.5
    assert confident.thresholds(p) == pytest.approx(cleanlab_count.get_confident_thresholds(labels, table))
    assert (
        confident.confident_joint(p) == cleanlab_count.compute_confident_joint(labels, table, calibrate=False)
    ).all()
    assert confident.calibrated_joint(p) == pytest.approx(cleanlab_count.estimate_joint(labels, table), abs=1 / len(p))
    # The package rounds its counts row by row, which can move one example in a cell.
    for ours, theirs, slack in (
        (confident.by_joint, "confident_learning", 0),
        (confident.by_confusion, "predicted_neq_given", 0),
        (confident.by_class, "prune_by_class", 4),
        (confident.by_noise_rate, "prune_by_noise_rate", 4),
        (confident.by_both, "both", 4),
    ):
        assert (ours(p) != cleanlab_filter.find_label_issues(labels, table, filter_by=theirs, n_jobs=1)).sum() <= slack
    for ours, theirs in (("self-confidence", "self_confidence"), ("margin", "normalized_margin")):
        quality = cleanlab_rank.get_label_quality_scores(labels, table, method=theirs)
        assert sigmoid(DETECTORS[ours].doubt(p)) == pytest.approx(1 - quality, abs=1e-5)


@given(seeds, st.integers(2, 30))
def test_kept_probabilities_are_the_label_and_the_likeliest(seed, size):
    table, labels = noisy(seed, size, count=40)
    p, other = Probabilities.from_table(table, labels), Probabilities.from_table(noisy(seed + 1, size, 40)[0], labels)
    assert (p.labels == labels).all()
    assert (p.best == table.argmax(1)).all()
    assert p.values == pytest.approx(np.take_along_axis(table, p.classes.astype(int), 1), abs=1e-5)
    for mixed in (mean_logs([p, other]), p.led_by(np.roll(labels, 1))):
        assert all(len(set(row)) == len(row) for row in mixed.classes.tolist())


def test_the_noise_model_recovers_a_one_way_error():
    rng = np.random.default_rng(0)
    true = rng.integers(0, 3, 6_000)
    labels = np.where((true == 1) & (rng.random(6_000) < 0.4), 0, true)
    logs = log_softmax(2 * rng.normal(size=(6_000, 3)) + 6 * np.eye(3)[true])
    expected = np.array([[1, 0, 0], [0.4, 0.6, 0], [0, 0, 1]])
    assert fit_noise(Probabilities.from_logs(logs, labels)).matrix == pytest.approx(expected, abs=0.04)


@given(seeds)
def test_the_mixture_finds_three_components_and_its_odds_rise_with_the_loss(seed):
    rng = np.random.default_rng(seed)
    losses = np.abs(np.concatenate([rng.normal(0.2, 0.05, 1400), rng.normal(1.2, 0.2, 450), rng.normal(4, 0.5, 150)]))
    fitted = mixture.fit_mixture(losses)
    assert fitted.means == pytest.approx([0.2, 1.2, 4], abs=0.2)
    assert fitted.weights == pytest.approx([0.7, 0.225, 0.075], abs=0.02)
    assert (np.diff(fitted.noise_odds(np.linspace(0, 20, 50))) > 0).all()


@given(seeds, st.sampled_from(NOISES))
def test_errors_are_planted_in_proportion_to_class_size(seed, noise):
    p = Probabilities.from_table(*noisy(seed))
    planted = plant(p, noise, 0.1, partners(p), np.random.default_rng(seed))
    assert np.bincount(p.labels[planted != p.labels]).tolist() == [
        round(0.1 * n) for n in np.bincount(p.labels).tolist()
    ]


@given(seeds)
def test_metrics_agree_with_the_libraries(seed):
    table, labels = noisy(seed)
    hits, scores, predicted = labels == 0, table[:, 0].round(1), table.argmax(1)
    assert metrics.average_precision(hits, scores) == pytest.approx(average_precision_score(hits, scores))
    assert metrics.kappa(labels, predicted, 4) == pytest.approx(cohen_kappa_score(labels, predicted))
    macro = precision_recall_fscore_support(labels, predicted, average="macro")[:3]
    assert list(metrics.macro_scores(labels, predicted).values()) == pytest.approx(macro)
    assert welch(table[:5, 0], table[5:12, 1]) == pytest.approx(
        ttest_ind(table[:5, 0], table[5:12, 1], equal_var=False).pvalue
    )
