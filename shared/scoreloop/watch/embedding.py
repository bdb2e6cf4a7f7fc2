"""Embeddings of sampled prompts and responses, from a model."""

import logging

from scoreloop.core.config import Config
from scoreloop.core.errors import Unavailable
from scoreloop.core.logs import log
from scoreloop.core.nested import parsed
from scoreloop.core.schema import Status
from scoreloop.datasets.columns import assign_roles
from scoreloop.datasets.source import Row
from scoreloop.ports import Ports

_MOST_CHARACTERS = 4000
_PATIENCE_SECONDS = 120
# Twice the calls for a prompt and a response of each row in the usual samples of one version.
_USD_A_DAY, _CALLS_A_DAY = 50.0, 480_000


def embedded(ports: Ports, config: Config, watch: str, project: str | None, rows: list[Row]) -> list[Row]:
    """With a column `NAME_embedding` for each. A failing model holds the window up, since gaps would be drift."""
    from scoreloop.models.exchange import ModelUnusable, OutOfTime, Prompt
    from scoreloop.models.jobs import Conversation
    from scoreloop.models.resolve import pinned
    from scoreloop.state.allowance import Allowances
    from scoreloop.state.calling import lone_caller

    roles = assign_roles(dict.fromkeys(key for row in rows for key in row), {}).roles
    columns = [roles[role] for role in ("prompt", "response") if role in roles]
    texts = list(
        dict.fromkeys(row[one] for row in rows for one in columns if isinstance(row.get(one), str) and row[one])
    )
    name, given = str(config.watches[watch].embedding_model), config.watches[watch].embedding_budget
    model = pinned("candidate", config.models[name], config, project)
    usual = {"usd_per_day": _USD_A_DAY} if model.price else {"calls_per_day": _CALLS_A_DAY}
    allowances = Allowances.of_watch(ports, watch, given.model_copy(update=usual | given.model_dump(exclude_none=True)))
    jobs = [Conversation([Prompt(text[:_MOST_CHARACTERS])], 0, lasting=False) for text in texts]
    try:
        with lone_caller(ports, "candidate", model, allowances, ports.calling_seconds and _PATIENCE_SECONDS) as caller:
            outcomes = caller.ask("candidate", jobs)
    except (ModelUnusable, OutOfTime) as error:
        log("embedding failed", logging.ERROR)
        raise Unavailable(f"the embedding model {name} cannot be used") from error
    vectors = {text: parsed(one.value[0]["text"]) for text, one in zip(texts, outcomes, strict=True) if one.ok}
    if spent := next((one.reason for one in outcomes if one.status == Status.UNJUDGED), None):
        raise Unavailable(f"the embedding model {name}: {spent}")
    if len(vectors) < 0.99 * len(texts):
        raise Unavailable(f"the embedding model {name} answered {len(vectors):,} of {len(texts):,} calls")
    return [
        row | {f"{one}_embedding": vectors.get(row[one]) for one in columns if isinstance(row.get(one), str)}
        for row in rows
    ]
