"""Longest common subsequences, of whole texts and line by line."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cpdist

from scoreloop.metrics.text.ngrams import shared_ngrams
from scoreloop.metrics.text.sequences import END_MARKS, Integers, as_text
from scoreloop.metrics.text.words import Words

_CELLS_AT_ONCE = 1_000_000


def longest_common(words: Words) -> Integers:
    text = as_text(words.symbols)
    texts = [text[start:stop] for start, stop in zip(words.starts.tolist(), words.marks.tolist(), strict=True)]
    return cpdist(texts[0::2], texts[1::2], scorer=LCSseq.similarity, dtype=np.int64)


def union_common(words: Words) -> Integers:
    """Summary-level hits (Lin, 2004, section 3.2).

    A reference word is hit if it is in its line's longest common subsequence with any line of the response. No word
    is hit more often than the response has it.
    """
    starts = np.union1d(words.starts, words.line_starts)
    text = np.searchsorted(words.marks, starts)
    lengths = np.minimum(np.append(starts[1:], len(words.symbols)), words.marks[text]) - starts
    starts, text, lengths = starts[lengths > 0], text[lengths > 0], lengths[lengths > 0]
    line_counts = np.bincount(text, minlength=len(words.marks))
    several_lines = line_counts[0::2] * line_counts[1::2] > 1
    if not several_lines.any():
        return longest_common(words)

    keep = words.spread(np.arange(len(words.marks)) % 2 == 0) | (words.symbols < END_MARKS)
    first_line = np.cumsum(line_counts) - line_counts
    reference_lines = np.flatnonzero((text % 2 == 1) & several_lines[text // 2])
    # A line of up to 64 words fits a machine word. A longer one takes a Python integer, in the same code.
    narrow = lengths[reference_lines] <= 64
    for lines, dtype in ((reference_lines[narrow], np.uint64), (reference_lines[~narrow], object)):
        work = np.cumsum(words.lengths[text[lines] - 1]) // _CELLS_AT_ONCE
        for start, stop in pairwise([*np.flatnonzero(np.diff(work, prepend=-1)), len(lines)]):
            some = lines[start:stop]
            owner, offset = _enumerate_runs(line_counts[text[some] - 1])
            against = first_line[text[some] - 1][owner] + offset
            masks = _LineMasks(words, starts[some], lengths[some], dtype)
            keep[masks.hits(owner, starts[against], lengths[against])] = True
    return np.where(several_lines, shared_ngrams(words.only(keep), 1)[:, 0], longest_common(words))


def _enumerate_runs(lengths: Integers) -> tuple[Integers, Integers]:
    """For runs laid end to end, each element's run and its place in that run."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]


class _LineMasks:
    """Reference lines as bit masks: for each word, the places where a line has it."""

    def __init__(self, words: Words, starts: Integers, lengths: Integers, dtype: type) -> None:
        self._words = words
        self._line, place = _enumerate_runs(lengths)
        self._positions = starts[self._line] + place
        self._bits = np.ones(len(place), dtype) << place.astype(dtype)
        self._whole = np.bitwise_or.reduceat(self._bits, np.cumsum(lengths) - lengths)
        self._shifts = [1 << power for power in range(int(lengths.max() - 1).bit_length())]
        self._keys, key = np.unique(self._line * words.distinct + words.symbols[self._positions], return_inverse=True)
        self._masks: NDArray[Any] = np.zeros(len(self._keys) + 1, dtype)
        np.bitwise_or.at(self._masks, key, self._bits)

    def hits(self, lines: Integers, starts: Integers, lengths: Integers) -> Integers:
        """Positions of the reference words hit, comparing each of `lines` with the response line at `starts`.

        All comparisons advance together, one response word a step (Hyyrö, 2004). The walk back breaks ties as
        rouge-score does, which decides which of several equally long subsequences is taken.
        """
        longest_first = np.argsort(-lengths, kind="stable")
        lines, starts, lengths = lines[longest_first], starts[longest_first], lengths[longest_first]
        active_at = np.searchsorted(-lengths, -np.arange(lengths[0]))
        step, comparison = _enumerate_runs(active_at)
        all_matches = self._matches(lines[comparison], self._words.symbols[starts[comparison] + step])
        matches_at = np.split(all_matches, np.cumsum(active_at)[:-1])

        whole = self._whole[lines]
        flat, flat_at = whole, []  # a set bit: the subsequence does not grow at this reference word
        for matches in matches_at:
            flat = flat[: len(matches)]
            grown = flat & matches
            flat = ((flat + grown) | (flat - grown)) & whole[: len(matches)]
            flat_at.append(flat)

        ahead, taken = whole.copy(), np.zeros_like(whole)
        for matches, flat in zip(reversed(matches_at), reversed(flat_at), strict=True):
            reach = (matches | ~flat) & ahead[: len(matches)]
            for shift in self._shifts:
                reach |= reach >> shift
            hit = (reach ^ (reach >> 1)) & matches
            taken[: len(matches)] |= hit
            ahead[: len(matches)] = reach ^ hit
        of_line = np.zeros_like(self._whole)
        np.bitwise_or.at(of_line, lines, taken)
        return self._positions[(of_line[self._line] & self._bits) != 0]

    def _matches(self, lines: Integers, symbols: Integers) -> NDArray[Any]:
        wanted = lines * self._words.distinct + symbols
        found = np.searchsorted(self._keys, wanted)
        return self._masks[np.where(self._keys.take(found, mode="clip") == wanted, found, -1)]
