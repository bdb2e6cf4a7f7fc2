"""What every call to BigQuery's REST API shares: how long it may take, and which of its faults pass."""

from typing import Any

from google.api_core.exceptions import GoogleAPICallError
from google.cloud.bigquery.retry import DEFAULT_JOB_RETRY, DEFAULT_RETRY

from scoreloop.adapters.google.clients import PATIENCE_SECONDS

# Left alone, the client waits for a reply for ever, and tries again for longer than a delivery lasts.
PATIENTLY: dict[str, Any] = {"retry": DEFAULT_RETRY.with_timeout(PATIENCE_SECONDS), "timeout": PATIENCE_SECONDS}
JOB_RETRY = DEFAULT_JOB_RETRY.with_timeout(PATIENCE_SECONDS)
# These come with 400 or 403, as mistakes do.
_PASSING = {
    "jobBackendError",
    "jobInternalError",
    "jobRateLimitExceeded",
    "quotaExceeded",
    "rateLimitExceeded",
    "tableUnavailable",
}


def reasons_of(error: GoogleAPICallError) -> set[str | None]:
    return {one.get("reason") for one in error.errors if isinstance(one, dict)}


def is_passing(error: GoogleAPICallError) -> bool:
    return bool(reasons_of(error) & _PASSING)
