"""Events for Cloud Logging. Fields are ids, counts and states: never text from a row or a message."""

import json
import logging
from contextvars import ContextVar

logger = logging.getLogger("scoreloop")
logger.addHandler(logging.NullHandler())

# Set by the first handler step that knows it, so that a failure later on is logged with it.
current_run: ContextVar[str | None] = ContextVar("current_run", default=None)


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    logger.log(level, event, extra={"fields": {"run_id": current_run.get(), **fields}})


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {key: value for key, value in getattr(record, "fields", {}).items() if value is not None}
        return json.dumps({"severity": record.levelname, "message": record.getMessage(), **fields})
