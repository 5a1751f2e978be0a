"""One data set on disk or on a server: examples, the ledger of changes, runs and settings."""
