"""Writing systems, as the `regex` package knows them from Unicode."""

from collections import Counter
from functools import cache

import regex

_LETTER = regex.compile(r"\p{L}")
_SHARED = regex.compile(r"[\p{Script=Common}\p{Script=Inherited}]")


@cache
def _scripts() -> dict[int, str]:
    """Every script's name. `regex` has no public listing, and lists each full name before its code."""
    from regex._regex_core import PROPERTIES

    names: dict[int, str] = {}
    for name, number in PROPERTIES["SCRIPT"][1].items():
        names.setdefault(number, name.capitalize())
    return names


def script_names() -> list[str]:
    """The name of every script."""
    return list(_scripts().values())


@cache
def _any_script() -> regex.Pattern[str]:
    return regex.compile("|".join(rf"(?P<{name}>\p{{Script={name}}})" for name in _scripts().values()))


def script_name(name: str) -> str | None:
    """The one spelling of a script's name or code, or None if there is no such script.

    >>> script_name("cyrl"), script_name("Klingon")
    ('Cyrillic', None)
    """
    from regex._regex_core import PROPERTIES

    return _scripts().get(PROPERTIES["SCRIPT"][1].get(regex.sub(r"[ _-]", "", name).upper()))


@cache
def script_of(character: str) -> str | None:
    """The script of a letter; None for any other character, and for a letter that several scripts share."""
    if not _LETTER.match(character) or _SHARED.match(character):
        return None
    return str(_any_script().match(character).lastgroup)


def letters_by_script(text: str) -> dict[str, Counter[str]]:
    """The letters of each script in a text, counted.

    >>> {script: letters.total() for script, letters in letters_by_script("да, ok! 3").items()}
    {'Cyrillic': 2, 'Latin': 2}
    """
    found: dict[str, Counter[str]] = {}
    for character, count in Counter(text).items():
        if script := script_of(character):
            found.setdefault(script, Counter())[character] = count
    return found
