"""Settings that say when something recurs."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, model_validator

from scoreloop.core.records import Section


def _short(name: object) -> object:
    """Each of its parts is looked up as a package."""
    if isinstance(name, str) and len(name) > 100:
        raise ValueError("no time zone has so long a name")
    return name


class Scheduled(Section):
    schedule: str | None = None
    time_zone: Annotated[ZoneInfo, BeforeValidator(_short)] | None = None

    def latest_time(self, now: datetime) -> datetime | None:
        from cronsim import CronSim

        if self.schedule is None:
            return None
        just_after = (now + timedelta(seconds=1)).astimezone(self.time_zone or UTC)
        latest = next(CronSim(self.schedule, just_after, reverse=True), None)
        return latest and latest.astimezone(UTC)

    @model_validator(mode="after")
    def _is_cron(self) -> Self:
        if self.schedule is not None:
            from cronsim import CronSim, CronSimError

            try:
                CronSim(self.schedule, datetime.now())
            except CronSimError as error:
                raise ValueError(f"the schedule is not a cron expression ({str(error).lower()})") from None
        return self
