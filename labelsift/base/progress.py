"""How a long job tells its caller how far it has come."""

from collections.abc import Callable

# Called with what is being done and the share of it that is finished, from 0 to 1.
Progress = Callable[[str, float], None]


def no_progress(task: str, share: float) -> None:
    """The `Progress` of callers who show none."""
