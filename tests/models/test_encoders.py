"""Models that need PyTorch."""

import numpy as np
import pytest

from labelsift.features.embeddings import Embedder
from support import posts


def test_a_sentence_model_keeps_its_own_pooling_and_prompt(encoder, tmp_path):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(encoder, prompts={"query": "tren "}, default_prompt_name="query")
    model[1] = type(model[1])(32, pooling_mode="max")
    model.save(str(tmp_path))
    texts = ["good morning", "el perrito"]
    vectors = Embedder(str(tmp_path))(texts)
    assert vectors == pytest.approx(model.encode(texts, normalize_embeddings=True), abs=1e-5)
    assert np.abs(vectors - Embedder(encoder)(texts)).max() > 0.05


def test_a_fine_tuned_encoder_joins_the_audit(sh, encoder):
    rows, truth = posts(160)
    sh.ingest(rows)
    assert sh.json("audit", "--finetune", encoder, "--folds", 2)["models"] == ["vw", "generative", "encoder"]
    assert all(row["suggested"] == truth[row["id"]] for row in sh.rows("top", "-n", 5))
    assert "cannot load" in sh.fails("audit", "--finetune", sh.folder)
