"""Calling a model outside any run."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from scoreloop.core.model_config import Model, Part
from scoreloop.models.caller import Caller, Memory
from scoreloop.models.line import Account
from scoreloop.models.purse import Purse
from scoreloop.ports import Ports
from scoreloop.state.allowance import Allowances


@contextmanager
def lone_caller(
    ports: Ports, part: Part, model: Model, allowances: Allowances | None = None, seconds: float | None = None
) -> Iterator[Caller]:
    allowances = allowances or Allowances("")
    account = Account(Purse(allowances), time.monotonic() + (seconds or math.inf))
    try:
        with closing(Caller(ports, {part: model}, Memory(ports.cache, "", False), account)) as caller:
            yield caller
    finally:
        allowances.settle(account.purse.spent)
