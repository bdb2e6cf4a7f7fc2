"""Embeddings of sampled prompts and responses, from a model."""

import logging

from scoreloop.core.config import Config
from scoreloop.core.errors import Unavailable
from scoreloop.core.logs import log
from scoreloop.core.nested import parsed
from scoreloop.datasets.columns import assign_roles
from scoreloop.datasets.source import Row
from scoreloop.ports import Ports

_MOST_CHARACTERS = 4000
_PATIENCE_SECONDS = 120


def embedded(ports: Ports, config: Config, name: str, project: str | None, rows: list[Row]) -> list[Row]:
    """With a column `NAME_embedding` for each. A failing model holds the window up, since gaps would be drift."""
    from scoreloop.models.exchange import ModelUnusable, OutOfTime, Prompt
    from scoreloop.models.jobs import Conversation
    from scoreloop.models.resolve import pinned
    from scoreloop.state.calling import uncapped_caller

    roles = assign_roles(dict.fromkeys(key for row in rows for key in row), {}).roles
    columns = [roles[role] for role in ("prompt", "response") if role in roles]
    texts = list(
        dict.fromkeys(row[one] for row in rows for one in columns if isinstance(row.get(one), str) and row[one])
    )
    model = pinned("candidate", config.models[name], config, project)
    jobs = [Conversation([Prompt(text[:_MOST_CHARACTERS])], 0, lasting=False) for text in texts]
    try:
        with uncapped_caller(ports, "candidate", model, ports.calling_seconds and _PATIENCE_SECONDS) as caller:
            outcomes = caller.ask("candidate", jobs)
    except (ModelUnusable, OutOfTime) as error:
        log("embedding failed", logging.ERROR)
        raise Unavailable(f"the embedding model {name} cannot be used") from error
    vectors = {text: parsed(one.value[0]["text"]) for text, one in zip(texts, outcomes, strict=True) if one.ok}
    if len(vectors) < 0.99 * len(texts):
        raise Unavailable(f"the embedding model {name} answered {len(vectors):,} of {len(texts):,} calls")
    return [
        row | {f"{one}_embedding": vectors.get(row[one]) for one in columns if isinstance(row.get(one), str)}
        for row in rows
    ]
