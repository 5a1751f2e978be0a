"""Finding the writing systems that are foreign to a label."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from labelsift.labels.rules.files import DEFAULT_LETTERS, DEFAULT_SHARE, Rule, as_toml, is_written_in
from labelsift.labels.rules.scripts import letters_by_script
from labelsift.labels.tags import refuse_with_tags
from labelsift.labels.view import LabelView

# A script is a label's own if this share of its texts with any letters use it.
_NATIVE = 0.25
# A label has a home only if one script is in this share of its texts; "everything else" has none.
_HOME = 0.6
_FEWEST_EXAMPLES = 5
# Writers of a label that often borrow a script, as most borrow Latin, must have used hardly any other.
_OFTEN_BORROWED = 0.05
_STRICT_SHARE = 0.95
_EXAMPLES_SHOWN = 3
_HEADER = """\
# Scripts that are foreign to a label. Read the examples, delete any rule that you disagree with, then run
#   labelsift relabel --rules FILE --dry-run
"""


@dataclass
class _Usage:
    """Of one script by one label's texts."""

    present: int = 0
    # By the share of letters asked for: how many texts have it, and the first few.
    matched: Counter[float] = field(default_factory=Counter)
    examples: dict[float, list[str]] = field(default_factory=lambda: defaultdict(list))


def _survey(view: LabelView) -> tuple[Counter[str], dict[str, dict[str, _Usage]]]:
    totals: Counter[str] = Counter()
    usage: dict[str, dict[str, _Usage]] = defaultdict(lambda: defaultdict(_Usage))
    for example in (example for chunk in view.examples.scan() for example in chunk if not example.dropped):
        label, letters = view.label(example), letters_by_script(example.clean)
        scripts = [script for script, found in letters.items() if len(found) >= DEFAULT_LETTERS]
        if label is None or not scripts:
            continue
        totals[label] += 1
        for script in scripts:
            used = usage[label][script]
            used.present += 1
            for share in (DEFAULT_SHARE, _STRICT_SHARE):
                if is_written_in(letters, [script], share, DEFAULT_LETTERS):
                    used.matched[share] += 1
                    if used.matched[share] <= _EXAMPLES_SHOWN:
                        used.examples[share].append(example.clean)
    return totals, usage


def _comment(text: str) -> str:
    return "#   " + "".join(character if character.isprintable() else " " for character in text[:90]) + "\n"


def _suggestions(view: LabelView) -> Iterator[tuple[int, str]]:
    totals, usage = _survey(view)
    native = {
        label: {s for s, used in usage[label].items() if used.present >= _NATIVE * totals[label]} for label in totals
    }
    homeless = {
        label
        for label, total in totals.items()
        if label.removeprefix("not_") in totals.keys() - {label}
        or max(used.present for used in usage[label].values()) < _HOME * total
    }
    for label in sorted(totals.keys() - homeless):
        for script, used in usage[label].items():
            borrowed = used.present - used.matched[DEFAULT_SHARE] >= _OFTEN_BORROWED * totals[label]
            share = _STRICT_SHARE if borrowed else DEFAULT_SHARE
            # Ruling a label out is no use unless some other label could take such texts.
            elsewhere = homeless or any(script in scripts for scripts in native.values())
            if script not in native[label] and elsewhere and used.matched[share] >= _FEWEST_EXAMPLES:
                rule = Rule(f"{script} is not {label}", [script], share, rules_out=[label])
                count = f"# {used.matched[share]:,} of {totals[label]:,} texts labelled {label!r} are in {script}:\n"
                yield (used.matched[share], count + "".join(map(_comment, used.examples[share])) + as_toml(rule))


def suggest_rules(view: LabelView) -> str:
    """A rules file, with the rule that would change the most first."""
    refuse_with_tags(view.store.settings.get().tags, "`rules suggest`")
    found = [text for _, text in sorted(_suggestions(view), reverse=True)]
    return "\n".join([_HEADER, *found]) if found else "# No script is foreign to any label.\n"
