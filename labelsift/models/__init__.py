"""The learners: a file and one line of the registry each."""
