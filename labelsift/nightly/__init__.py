"""The nightly job: its policies, the guard, the tracked figures and the final model."""
