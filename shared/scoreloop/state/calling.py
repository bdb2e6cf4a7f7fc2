"""Calling a model outside any run."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from scoreloop.core.model_config import Budget, Model, Part
from scoreloop.core.results import RunHeader
from scoreloop.models.caller import Caller, Memory
from scoreloop.models.line import Account
from scoreloop.models.purse import Purse
from scoreloop.ports import Ports
from scoreloop.state.allowance import Allowances


@contextmanager
def uncapped_caller(ports: Ports, part: Part, model: Model, seconds: float | None = None) -> Iterator[Caller]:
    allowances = Allowances(ports, RunHeader(run_id="", suite="", started_at=ports.now()), Budget(), "")
    account = Account(Purse(allowances), time.monotonic() + (seconds or math.inf))
    with closing(Caller(ports, {part: model}, Memory(ports.cache, "", False), account)) as caller:
        yield caller
