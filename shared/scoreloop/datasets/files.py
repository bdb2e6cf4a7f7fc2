"""From the bytes of a file to its rows. The content decides the format, since names often mislead."""

import codecs
import gzip
import shutil
import zlib
from collections.abc import Callable, Iterator
from io import BufferedReader
from tempfile import TemporaryFile
from typing import IO, cast

import pyarrow as pa

from scoreloop.datasets.csv_rows import csv_blocks
from scoreloop.datasets.json_rows import json_blocks
from scoreloop.datasets.objects import arrow_blocks
from scoreloop.datasets.source import BLOCK_BYTES, BLOCK_ROWS, Broken, Row, Source

_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"


def file_source(name: str, stream: BufferedReader, is_known: Callable[[str], bool]) -> Source:
    reader = _Reader(name, stream, is_known)
    return Source(name, reader.blocks(), lambda: reader.is_csv)


class _Reader:
    def __init__(self, name: str, stream: BufferedReader, is_known: Callable[[str], bool]) -> None:
        self._ending = name.lower().removesuffix(".gz")
        self._stream, self._is_known = stream, is_known
        self.is_csv = False

    def blocks(self) -> Iterator[list[Row]]:
        try:
            zipped = self._stream.peek().startswith(_GZIP)
            unzipped = BufferedReader(gzip.GzipFile(fileobj=self._stream), BLOCK_BYTES) if zipped else self._stream
            yield from self._by_content(cast(BufferedReader, unzipped), seekable=not zipped and unzipped.seekable())
        except EOFError:
            raise Broken("the gzip data is cut off") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise Broken(f"the gzip data is damaged ({error})") from None

    def _by_content(self, stream: BufferedReader, seekable: bool) -> Iterator[list[Row]]:
        if stream.peek().startswith(codecs.BOM_UTF8):
            stream.read(len(codecs.BOM_UTF8))
        head = stream.peek()
        if head.startswith(_PARQUET):
            return _parquet_blocks(stream) if seekable else _spooled_parquet_blocks(stream)
        if self._ending.endswith(".parquet"):
            raise Broken("not a Parquet file")
        if head.startswith(_ZIP):
            raise Broken("a workbook or zip archive; save it as CSV, JSON, JSON Lines or Parquet")
        looks_like_json = head.lstrip().startswith(b"{") or b"".join(head[:200].split()).startswith((b"[{", b"[]"))
        if self._ending.endswith((".json", ".jsonl", ".ndjson")) or looks_like_json:
            return json_blocks(stream)
        self.is_csv = True
        return csv_blocks(stream, self._is_known)


def _spooled_parquet_blocks(stream: BufferedReader) -> Iterator[list[Row]]:
    """Parquet is read from its end."""
    with TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield from _parquet_blocks(copy)


def _parquet_blocks(stream: IO[bytes]) -> Iterator[list[Row]]:
    import pyarrow.parquet as pq

    try:
        # Without a buffer size, a whole row group is read at once.
        file = pq.ParquetFile(stream, buffer_size=BLOCK_BYTES, pre_buffer=False, page_checksum_verification=True)
        yield from arrow_blocks(file.iter_batches(BLOCK_ROWS // 4, use_threads=False))
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # the disk's fault, not the file's
            raise
        raise Broken(f"the Parquet data is damaged or cut off ({str(error).splitlines()[0]})") from None
