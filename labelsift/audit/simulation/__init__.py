"""Measuring the detectors on errors that are known."""
