"""Telling what a store holds: status, history, root causes, exports and the HTML report."""
