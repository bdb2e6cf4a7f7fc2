"""The ways in which a service can fail a call, for the proxies to act out."""

from enum import Enum, auto


class Trouble(Enum):
    DOWN = auto()
    THROTTLED = auto()
    TIMED_OUT = auto()  # before the service saw it
    REPLY_LOST = auto()  # after the service carried it out
