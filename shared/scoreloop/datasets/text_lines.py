"""A byte stream as numbered lines of text."""

from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper

from scoreloop.datasets.source import BLOCK_BYTES, MOST_LINE_BYTES, TOO_LARGE, Broken

NOT_UTF8 = "not UTF-8 text; save the file as UTF-8"


def check_text(text: str, first_line: int) -> None:
    """Readers let bad bytes through as surrogates, so that this can name their line."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise Broken(NOT_UTF8, first_line + text.count("\n", 0, error.start)) from None


class Lines:
    """Split at CR, LF and CRLF only, never at separators such as U+2028."""

    def __init__(self, stream: BufferedReader) -> None:
        self._text, self._count = TextIOWrapper(stream, "utf-8", "surrogateescape", newline=""), 0
        # Of the row being read, which quotes can spread over any number of lines. Its reader resets this.
        self.row_length = 0

    def __iter__(self) -> Iterator[str]:
        while line := self._rest_of_line():
            self._count += 1
            self.row_length += len(line)
            if self.row_length > MOST_LINE_BYTES:
                raise Broken(TOO_LARGE, self._count)
            check_text(line, self._count)
            yield line

    def pieces(self) -> Iterator[tuple[int, str]]:
        """Many whole lines at once, each time with the number of lines before them."""
        while piece := self._text.read(BLOCK_BYTES):
            before = self._count
            self._count += _breaks(piece)
            rest = self._rest_of_line()
            self._count += _breaks(piece[-1] + rest) - _breaks(piece[-1])
            check_text(piece := piece + rest, before + 1)
            yield before, piece

    def _rest_of_line(self) -> str:
        line = self._text.readline(MOST_LINE_BYTES)
        if len(line) == MOST_LINE_BYTES:
            raise Broken(TOO_LARGE, self._count + 1)
        return line


def _breaks(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
