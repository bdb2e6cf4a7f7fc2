"""BigQuery as the warehouse, through pending streams of the Storage Write API."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from scoreloop.adapters.google.clients import PATIENCE_SECONDS, Clients, calling, patiently
from scoreloop.core.errors import Unavailable
from scoreloop.core.topology import LEDGER_TABLE, TABLE, WATCH_TABLE, Deployment
from scoreloop.ports import StreamsLost

if TYPE_CHECKING:
    import pyarrow as pa

_SERVICE = "BigQuery"
# A request takes 20 MB. Small ones keep less in memory.
_APPEND_BYTES = 3 * 2**20
_APPEND_SECONDS = 300
_OWNED = {
    TABLE: "kind = 'run' AND run_id = @owner",
    LEDGER_TABLE: "action_id = @owner",
    WATCH_TABLE: "reading_id = @owner",
}


class BigQueryWarehouse:
    def __init__(self, clients: Clients, deployment: Deployment, name: str) -> None:
        self._clients, self._deployment, self._name = clients, deployment, name
        self._table = f"projects/{deployment.project}/datasets/{deployment.bigquery_dataset}/tables/{name}"

    def write(self, owner: str, rows: "pa.Table") -> str:
        """A stream that fails half way is simply left behind: no manifest names it, so it expires unseen."""
        with calling(_SERVICE):
            client = self._clients.bigquery_write
            stream = client.create_write_stream(parent=self._table, write_stream={"type_": "PENDING"}, **patiently())
            replies = client.append_rows(
                iter(list(_appends(stream.name, rows))),
                metadata=[("x-goog-request-params", f"write_stream={stream.name}")],  # routes it to the table's region
                retry=None,
                timeout=_APPEND_SECONDS,
            )
            for reply in replies:
                # Only the code: the message of a row error can quote the row.
                if reply.error.code or reply.row_errors:
                    raise Unavailable(f"{_SERVICE} refused rows (gRPC code {reply.error.code}); is the table current?")
            count = client.finalize_write_stream(name=stream.name, **patiently()).row_count
        if count != len(rows):
            raise Unavailable(f"{_SERVICE} took {count} of {len(rows)} rows")
        return str(stream.name)

    def commit(self, owner: str, streams: Sequence[str]) -> None:
        from google.api_core.exceptions import InvalidArgument, NotFound

        request = {"parent": self._table, "write_streams": streams}
        with calling(_SERVICE):
            try:
                reply = self._clients.bigquery_write.batch_commit_write_streams(request, **patiently())
                if reply.commit_time:
                    return
                faults = {error.code.name for error in reply.stream_errors}
            except (NotFound, InvalidArgument):
                faults = {"STREAM_NOT_FOUND"}
            # A commit is all or nothing, so one stream speaks for all. A stream can also expire after its commit.
            if self._is_committed(streams[-1]):
                return
            if not faults & {"STREAM_NOT_FOUND", "INVALID_STREAM_STATE"}:
                raise Unavailable(f"{_SERVICE} did not commit: {', '.join(sorted(faults)) or 'no cause given'}")
            if not self._holds(owner):
                raise StreamsLost

    def _is_committed(self, stream: str) -> bool:
        from google.api_core.exceptions import InvalidArgument, NotFound

        try:
            return bool(self._clients.bigquery_write.get_write_stream(name=stream, **patiently()).commit_time)
        except (NotFound, InvalidArgument):
            return False

    def _holds(self, owner: str) -> bool:
        from google.cloud.bigquery import QueryJobConfig, ScalarQueryParameter

        from scoreloop.adapters.google.bigquery_calls import PATIENTLY

        table = f"`{self._deployment.project}.{self._deployment.bigquery_dataset}.{self._name}`"
        settings = QueryJobConfig(
            query_parameters=[ScalarQueryParameter("owner", "STRING", owner)], use_query_cache=False
        )
        sql = f"SELECT 1 FROM {table} WHERE {_OWNED[self._name]}"
        limits = {"api_timeout": PATIENCE_SECONDS, "wait_timeout": PATIENCE_SECONDS, "retry": PATIENTLY["retry"]}
        return bool(list(self._clients.bigquery.query_and_wait(sql, job_config=settings, job_retry=None, **limits)))


def _appends(stream: str, rows: "pa.Table") -> Iterator[Any]:
    from google.cloud.bigquery_storage_v1.types import AppendRowsRequest

    from scoreloop.core.tables import pieces

    offset = 0
    for piece in pieces(rows, _APPEND_BYTES):
        [batch] = piece.combine_chunks().to_batches()
        arrow_rows = {"rows": {"serialized_record_batch": batch.serialize().to_pybytes()}}
        if offset == 0:
            arrow_rows["writer_schema"] = {"serialized_schema": rows.schema.serialize().to_pybytes()}
        yield AppendRowsRequest(write_stream=stream, offset=offset, arrow_rows=arrow_rows)
        offset += len(piece)
