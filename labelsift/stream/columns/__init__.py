"""Telling which of a record's fields hold the text, the label and the rest."""
