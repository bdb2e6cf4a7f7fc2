"""Cutting a stream of rows into shards."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from scoreloop.core.errors import BadInput, shorten
from scoreloop.core.tables import pieces

SHARD_BYTES = 16 * 2**20
_MOST_CONVERSATION_BYTES = 16 * SHARD_BYTES


def shards(tables: Iterable[pa.Table], most_rows: int) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    count = size = 0
    for table in tables:
        for piece in pieces(table, SHARD_BYTES) if table.nbytes > SHARD_BYTES else [table]:
            while len(piece):
                taken, piece = piece.slice(0, most_rows - count), piece.slice(min(most_rows - count, len(piece)))
                waiting.append(taken)
                count, size = count + len(taken), size + taken.nbytes
                if count == most_rows or size >= SHARD_BYTES:
                    yield pa.concat_tables(waiting)
                    waiting, count, size = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting)


def with_whole_conversations(cut: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Moves each cut past the conversations that it would split, since one shard must replay all their turns."""
    closed: set[str] = set()
    current: pa.Table | None = None
    for following in cut:
        ids = following["conversation_id"].to_pylist()
        if apart := closed.intersection(ids):
            raise BadInput(
                f"the turns of the conversation {shorten(min(apart))} lie far apart; sort by conversation_id"
            )
        if current is not None:
            begun = set(pc.unique(current["conversation_id"]).to_pylist()) - {None, ""}
            last_place = {name: place for place, name in enumerate(ids, 1) if name}
            moved = max((last_place[name] for name in begun & last_place.keys()), default=0)
            place = 0
            while place < moved:  # what is moved may itself begin a conversation that goes on
                moved, place = max(moved, last_place.get(ids[place], 0)), place + 1
            current, following = pa.concat_tables([current, following.slice(0, moved)]), following.slice(moved)
            if current.nbytes > _MOST_CONVERSATION_BYTES:
                raise BadInput(
                    f"overlapping conversations take over {_MOST_CONVERSATION_BYTES >> 20} MiB; sort by conversation_id"
                )
            if not len(following):
                continue
            closed |= (begun | set(ids[:moved])) - {None, ""}
            yield current
        current = following
    if current is not None:
        yield current
