"""Writing a source's records again, with other labels."""
