"""Data frames and other Python values, to and from the library's own records."""
