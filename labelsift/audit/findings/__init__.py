"""Faults of a data set other than wrong labels."""
