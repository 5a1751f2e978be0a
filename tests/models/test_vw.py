import numpy as np
import pytest
from vowpalwabbit import Workspace

from labelsift.base.cleaning import clean_text
from labelsift.features import reference
from labelsift.features.texts import Texts
from labelsift.models.contract import Rows
from labelsift.models.vw import VwModel
from support import posts


@pytest.mark.parametrize(
    ("model", "head"),
    [
        (VwModel(2), lambda number: f"{2 * number - 1} {number + 0.5}"),
        (VwModel(5), lambda number: f"{number + 1} {number + 0.5}"),
        (VwModel(20, tree=True), str),
    ],
)
def test_it_learns_from_our_cache_what_it_learns_from_text(model, head, tmp_path):
    texts = ["", "7", "a|b:c", "x" * 900, *(clean_text(post["text"]) for post in posts(200)[0])]
    texts += [reference.PAIR_SEPARATOR.join(pair) for pair in [("a", "b"), (texts[9], "x y"), texts[10:12], ("", "z")]]
    labels = np.random.default_rng(0).integers(model.size, size=len(texts))
    lines, learnt = tmp_path / "lines", tmp_path / "model"
    lines.write_text("".join(map(reference.training_line, map(head, labels), texts)))
    Workspace(arg_list=["--quiet", *model.arguments(), "-d", str(lines), "-f", str(learnt)]).finish()

    ours = model.learn(Rows(Texts.of(texts), labels, model.size), np.arange(model.size) + 0.5)
    assert len(ours.weights) > 10_000
    assert ours.weights == learnt.read_bytes()
