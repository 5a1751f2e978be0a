"""Holding a connection to a live service."""
