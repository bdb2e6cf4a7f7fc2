"""Embeddings of sampled prompts and responses, from a model."""

import logging
import math
import time

from scoreloop.core.config import Config
from scoreloop.core.errors import Unavailable
from scoreloop.core.logs import log
from scoreloop.core.model_config import Budget
from scoreloop.core.nested import parsed
from scoreloop.core.results import RunHeader
from scoreloop.datasets.columns import assign_roles
from scoreloop.datasets.source import Row
from scoreloop.ports import Ports

_MOST_CHARACTERS = 4000
_PATIENCE_SECONDS = 120


def embedded(ports: Ports, config: Config, name: str, project: str | None, rows: list[Row]) -> list[Row]:
    """With a column `NAME_embedding` for each. A failing model holds the window up, since gaps would be drift."""
    from scoreloop.models.caller import Caller, Memory
    from scoreloop.models.exchange import ModelUnusable, OutOfTime, Prompt
    from scoreloop.models.jobs import Conversation
    from scoreloop.models.line import Account
    from scoreloop.models.purse import Purse
    from scoreloop.models.resolve import pinned
    from scoreloop.state.allowance import Allowances

    roles = assign_roles(dict.fromkeys(key for row in rows for key in row), {}).roles
    columns = [roles[role] for role in ("prompt", "response") if role in roles]
    texts = list(
        dict.fromkeys(row[one] for row in rows for one in columns if isinstance(row.get(one), str) and row[one])
    )
    uncapped = Allowances(ports, RunHeader(run_id="", suite="", started_at=ports.now()), Budget(), "")
    account = Account(Purse(uncapped), time.monotonic() + ((ports.calling_seconds and _PATIENCE_SECONDS) or math.inf))
    caller = Caller(
        ports,
        {"candidate": pinned("candidate", config.models[name], config, project)},
        Memory(ports.cache, "", False),
        account,
    )
    try:
        outcomes = caller.ask(
            "candidate", [Conversation([Prompt(text[:_MOST_CHARACTERS])], 0, lasting=False) for text in texts]
        )
    except (ModelUnusable, OutOfTime) as error:
        log("embedding failed", logging.ERROR)
        raise Unavailable(f"the embedding model {name} cannot be used") from error
    finally:
        caller.close()
    vectors = {text: parsed(one.value[0]["text"]) for text, one in zip(texts, outcomes, strict=True) if one.ok}
    if len(vectors) < 0.99 * len(texts):
        raise Unavailable(f"the embedding model {name} answered {len(vectors):,} of {len(texts):,} calls")
    return [
        row | {f"{one}_embedding": vectors.get(row[one]) for one in columns if isinstance(row.get(one), str)}
        for row in rows
    ]
