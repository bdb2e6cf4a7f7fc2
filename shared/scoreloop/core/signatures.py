"""A metric's signature is its name and then its settings: `rouge_l|stem:false|version:1`."""

import re

from scoreloop.core.errors import shorten

# A pattern may itself hold a bar.
_NEXT_SETTING = re.compile(r"\|(?=[a-z_]+:)")


def name_in(signature: str) -> str:
    return signature.partition("|")[0]


def differences(old: str, new: str) -> str:
    before, after = (dict(one.split(":", 1) for one in _NEXT_SETTING.split(text)[1:]) for text in (old, new))

    def spelt(value: str | None) -> str:
        return "unset" if value is None else shorten(value)

    changed = (name for name in before | after if before.get(name) != after.get(name))
    return " and ".join(f"{name} went from {spelt(before.get(name))} to {spelt(after.get(name))}" for name in changed)
