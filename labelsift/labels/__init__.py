"""What an example's label is now, and why: versions, votes, verdicts, changes, rules, renames and undo."""
