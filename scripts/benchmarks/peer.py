"""The peer, as a process: cleanlab's self-confidence on 5-fold logistic regression. Prints id and score."""

import json
import sys
import warnings

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_union

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with open(sys.argv[1]) as file:
        rows = [json.loads(line) for line in file]
    texts, labels = [row["text"] for row in rows], np.unique([row["label"] for row in rows], return_inverse=True)[1]
    if len(sys.argv) > 2:
        from labelsift.features.embeddings import Embedder

        features = Embedder(sys.argv[2])(texts)
    else:
        characters = TfidfVectorizer(analyzer="char", ngram_range=(1, 3), min_df=2, sublinear_tf=True)
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
        features = make_union(characters, words).fit_transform(texts)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    table = cross_val_predict(LogisticRegression(max_iter=200), features, labels, cv=folds, method="predict_proba")
    for row, quality in zip(rows, get_label_quality_scores(labels, table, method="self_confidence"), strict=True):
        print(json.dumps({"id": row["id"], "score": 1 - float(quality)}))
