"""Acting on scores: the ranking, changes and undo, review, rules and the nightly loop."""
