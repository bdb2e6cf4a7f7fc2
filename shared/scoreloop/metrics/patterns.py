"""Users' regular expressions, compiled within a limit and searchable within a time."""

import re
from functools import lru_cache
from typing import Any

_MOST_UNROLLED = 100_000
_PATTERN_PART = re.compile(r"\{(\d{1,12})(?:,\d*)?\}|\\.|\[(?:[^\]\\]|\\.)*+\]?|.", re.DOTALL)


@lru_cache(256)
def compiled(pattern: str) -> Any:
    # Python's own `re` cannot be stopped once it backtracks without end.
    import regex

    if _unrolled_length(pattern) > _MOST_UNROLLED:
        raise ValueError(f"with its repeats written out, the pattern is over the limit of {_MOST_UNROLLED:,} parts")
    try:
        return regex.compile(pattern)
    except (regex.error, KeyError) as error:  # the latter for flags that clash
        raise ValueError(f"not a regular expression ({error})") from None
    except RecursionError:
        raise ValueError("the pattern is nested too deeply") from None


def _unrolled_length(pattern: str) -> int:
    """Compiling `x{3}` makes three copies of `x`, so nested counts multiply."""
    groups, last = [0], 0
    for part in _PATTERN_PART.finditer(pattern):
        if part[0] == "(":
            groups.append(0)
            continue
        closes = part[0] == ")" and len(groups) > 1
        last = last * max(int(part[1]) - 1, 0) if part[1] else groups.pop() if closes else 1
        groups[-1] += last
    return sum(groups)
