"""One module for each file format: its bytes or lines to numbered records."""
