"""Rules that set a label or rule one out, by script, characters or pattern."""
