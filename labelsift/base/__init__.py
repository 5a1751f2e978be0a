"""Helpers that every part uses, and that know nothing of any part."""
