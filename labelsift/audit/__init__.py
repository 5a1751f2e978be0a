"""Scoring examples: folds, the posterior, detectors, and the runs that hold the scores."""
