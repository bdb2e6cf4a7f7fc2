"""How far a run's lineage has got."""

from datetime import datetime

from scoreloop.core.messages import RunNotice, message
from scoreloop.core.topology import Topic
from scoreloop.ports import Ports, Store
from scoreloop.state.chains import Link, newest, swap
from scoreloop.state.open_work import RETRY_AFTER, close_work, open_work


class Recording(Link):
    sent_at: datetime | None = None  # when its evaluation was last about to be imported
    done: bool = False


def open_lineage(ports: Ports, run_id: str) -> None:
    step = message(Topic.LINEAGE, RunNotice(run_id=run_id))
    open_work(ports.store, f"lineage-{run_id}", step, ports.now() + RETRY_AFTER)
    ports.bus.publish([step])


def close_lineage(store: Store, run_id: str) -> None:
    close_work(store, f"lineage-{run_id}")


def progress_of(store: Store, run_id: str) -> Recording:
    return newest(store, f"lineage/{run_id}/", Recording) or Recording()


def swap_progress(store: Store, run_id: str, changed: Recording) -> Recording | None:
    return swap(store, f"lineage/{run_id}/", changed)
