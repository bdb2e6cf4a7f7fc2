"""Who is at the keyboard."""

import getpass
from contextlib import suppress


def this_user() -> str:
    with suppress(OSError, KeyError):  # a container's user may have no name
        return getpass.getuser()
    return "a person"
