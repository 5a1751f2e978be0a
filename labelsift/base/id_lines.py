"""Ids one a line, as they go down a pipe. One that a line cannot hold as it is goes as a JSON string."""

import json
from contextlib import suppress


def id_line(id_: str) -> str:
    r"""
    >>> print(id_line("a b"), id_line("a\nb"), id_line('"a"'))
    a b "a\nb" "\"a\""
    """
    return id_ if id_.isprintable() and id_ == id_.strip() and id_[:1] != '"' else json.dumps(id_)


def id_in(line: str) -> str:
    """The id on a line, which may be written as a JSON string."""
    if (line := line.strip())[:1] == '"':
        with suppress(ValueError):
            return str(json.loads(line))
    return line
