"""A byte stream as numbered lines of text."""

from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper

from scoreloop.datasets.source import MOST_LINE_BYTES, TOO_LARGE, Broken

NOT_UTF8 = "not UTF-8 text; save the file as UTF-8"


def check_text(text: str, first_line: int) -> None:
    """Readers let bad bytes through as surrogates, so that this can name their line."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise Broken(NOT_UTF8, first_line + text.count("\n", 0, error.start)) from None


def text_lines(stream: BufferedReader) -> Iterator[str]:
    """Split at CR, LF and CRLF only, never at separators such as U+2028."""
    text, number = TextIOWrapper(stream, "utf-8", "surrogateescape", newline=""), 0
    while line := text.readline(MOST_LINE_BYTES):
        number += 1
        if len(line) == MOST_LINE_BYTES:
            raise Broken(TOO_LARGE, number)
        check_text(line, number)
        yield line
