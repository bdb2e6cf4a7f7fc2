"""BigQuery's tables and queries as datasets, through the Storage Read API."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
from google.api_core.exceptions import BadRequest, Forbidden, GoogleAPICallError, NotFound

from scoreloop.adapters.google.bigquery_calls import JOB_RETRY, PATIENTLY, is_passing, reasons_of
from scoreloop.adapters.google.clients import Clients, calling, patiently
from scoreloop.core.addresses import table_of
from scoreloop.core.errors import BadInput
from scoreloop.core.source_config import Query

_STREAMS = 4
_QUERY_SECONDS = 480
Check = Callable[[Sequence[str]], None]


def table_batches(clients: Clients, address: str, check: Check) -> Iterator[pa.RecordBatch]:
    name = table_of(address)
    check([address])
    clients = clients.paying_for(name)
    with _reading(address):
        table = clients.bigquery.get_table(name, **PATIENTLY)
    if table.table_type in ("TABLE", "SNAPSHOT"):
        return _batches(clients, address, table.reference, _STREAMS)
    # The Read API reads only what is stored, so not a view.
    return query_batches(clients, Query(sql=f"SELECT * FROM `{name}`"), check)


def query_batches(clients: Clients, query: Query, check: Check) -> Iterator[pa.RecordBatch]:
    from google.cloud.bigquery import QueryJobConfig

    if clients.project is None:
        raise BadInput("a query needs a project to run in; pass --project or set SCORELOOP_PROJECT")
    with _reading("the query"):
        start = partial(clients.bigquery.query, query.sql, job_retry=None, **PATIENTLY)
        # A dry run is free, and names the tables behind any view.
        rehearsal = start(QueryJobConfig(dry_run=True, use_query_cache=False))
        if rehearsal.statement_type != "SELECT":
            raise BadInput("the query must be one SELECT statement")
        check([f"bq://{table}" for table in rehearsal.referenced_tables])
        settings = QueryJobConfig(
            maximum_bytes_billed=int(query.max_gigabytes * 1e9),
            # Or it would run on for hours, beside those that later deliveries start.
            job_timeout_ms=_QUERY_SECONDS * 1000,
            labels={"app": "scoreloop"},
        )
        job = start(settings)
        job.result(max_results=0, retry=PATIENTLY["retry"], timeout=_QUERY_SECONDS, job_retry=JOB_RETRY)
    # Only one stream keeps a result's order.
    return _batches(clients, "the query", job.destination, 1 if "order" in query.sql.lower() else _STREAMS)


def _batches(clients: Clients, subject: str, table: Any, streams: int) -> Iterator[pa.RecordBatch]:
    """All streams of one session see the table as it was when the session began."""
    with _reading(subject):
        client = clients.bigquery_read
        wanted = {"table": table.to_bqstorage(), "data_format": "ARROW"}
        session = client.create_read_session(
            parent=f"projects/{clients.project}", read_session=wanted, max_stream_count=streams, **patiently()
        )
        if not session.streams:
            return
        schema = pa.ipc.read_schema(pa.py_buffer(session.arrow_schema.serialized_schema))
        readers = [iter(client.read_rows(stream.name)) for stream in session.streams]
        with ThreadPoolExecutor(_STREAMS) as pool:
            while readers:
                pages = list(pool.map(lambda reader: next(reader, None), readers))
                readers = [reader for reader, page in zip(readers, pages, strict=True) if page is not None]
                yield from (_batch_in(page, schema) for page in pages if page is not None and page.row_count)


def _batch_in(page: Any, schema: pa.Schema) -> pa.RecordBatch:
    return pa.ipc.read_record_batch(pa.py_buffer(page.arrow_record_batch.serialized_record_batch), schema)


@contextmanager
def _reading(subject: str) -> Iterator[None]:
    with calling("BigQuery"):
        try:
            yield
        except GoogleAPICallError as error:
            is_over_cap = "bytesBilledLimitExceeded" in reasons_of(error)
            if is_passing(error) or not (is_over_cap or isinstance(error, BadRequest | Forbidden | NotFound)):
                raise
            raise BadInput(f"{subject}: {' '.join(error.message.split())[:500]}") from None
