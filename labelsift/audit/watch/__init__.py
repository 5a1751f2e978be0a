"""Scoring examples as they arrive."""
