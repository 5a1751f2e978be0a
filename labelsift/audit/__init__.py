"""Scoring examples: folds, models, detectors, and the runs that hold the scores."""
