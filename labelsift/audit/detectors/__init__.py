"""The published detectors, which can stand in for the default ranking."""
