"""Noticing that a stream's label mix, or its agreement with the model, has shifted."""

from collections import Counter, deque
from itertools import islice

_WINDOW = 1_000
_REFERENCE = 4_000
_EVERY = 250
# A million steady events hold 4,000 checks of each kind: about one such stretch in 1,000 should raise a false alarm.
_P_VALUE = 1e-7
# The chi-squared test needs this many of a label in the two windows together; rarer ones are pooled.
_FEWEST = 100


def _chi_squared(before: Counter[object], now: Counter[object]) -> tuple[float, int]:
    """Pearson's statistic for two samples, and its degrees of freedom."""
    cells: dict[object, list[int]] = {}
    for key, count in (before + now).items():
        cell = cells.setdefault(key if count >= _FEWEST else None, [0, 0])
        cell[0], cell[1] = cell[0] + before[key], cell[1] + now[key]
    if len(cells) > 1 and sum(cells.get(None, [_FEWEST])) < _FEWEST:
        rare, smallest = cells.pop(None), min(cells.values(), key=sum)
        smallest[0], smallest[1] = smallest[0] + rare[0], smallest[1] + rare[1]
    old, new = before.total(), now.total()
    return sum((a * new - b * old) ** 2 / (old * new * (a + b)) for a, b in cells.values()), len(cells) - 1


def _differ(before: Counter[object], now: Counter[object]) -> bool:
    from scipy.special import chdtri

    statistic, freedom = _chi_squared(before, now)
    return freedom > 0 and bool(statistic > chdtri(freedom, _P_VALUE))


class DriftMonitor:
    """Compares the last 1,000 events with the 4,000 before them."""

    def __init__(self) -> None:
        self._events: deque[tuple[str, bool]] = deque(maxlen=_WINDOW + _REFERENCE)
        self._count = 0

    @property
    def agreement(self) -> float | None:
        recent = list(islice(reversed(self._events), _WINDOW))
        return sum(agreed for _, agreed in recent) / len(recent) if recent else None

    def observe(self, label: str, agreed: bool) -> str | None:
        """Take one event, and describe the shift if it reveals one."""
        self._events.append((label, agreed))
        self._count += 1
        if self._count % _EVERY == 0 and len(self._events) >= 2 * _WINDOW and (shift := self._shift()):
            # The new state becomes the reference, so that one shift is reported once.
            self._events.clear()
            return shift
        return None

    def _shift(self) -> str | None:
        labels, agreed = zip(*self._events, strict=True)
        before, now = Counter[object](agreed[:-_WINDOW]), Counter[object](agreed[-_WINDOW:])
        was, is_ = before[True] / before.total(), now[True] / _WINDOW
        # A rise is only the model learning.
        if is_ < was and _differ(before, now):
            return f"agreement fell from {was:.0%} to {is_:.0%}"
        before, now = Counter[object](labels[:-_WINDOW]), Counter[object](labels[-_WINDOW:])
        if _differ(before, now):
            most = max(before + now, key=lambda label: abs(now[label] / _WINDOW - before[label] / before.total()))
            was, is_ = before[most] / before.total(), now[most] / _WINDOW
            return f"the label mix shifted: {most!r} went from {was:.0%} to {is_:.0%}"
        return None
