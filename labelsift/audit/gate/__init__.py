"""Checking a change to a file: the faults that its new version has and its old one lacks."""
