"""Counting the n-grams that a response shares with its reference."""

import numpy as np
from numpy.typing import NDArray

from scoreloop.metrics.text.sequences import Integers, Sequences


def ngram_totals(lengths: NDArray[np.number], orders: int) -> NDArray[np.number]:
    """How many n-grams of each order a text of each length has."""
    return np.maximum(lengths[:, None] - np.arange(orders), 0)


def shared_ngrams(texts: Sequences, orders: int) -> Integers:
    """For each pair and order, the n-grams in both texts, each counted as often as the rarer side has it.

    Pair, n-gram and side are packed into one number and sorted once. Equal n-grams then lie together for every
    shorter order too. Where an alphabet is too wide for that, the orders done so far are replaced by their rank.
    """
    count, pair_count = len(texts.symbols), len(texts.marks) // 2
    pair_starts = texts.starts[0::2]
    pair_sizes = np.diff(pair_starts, append=count)
    symbols = np.zeros(count + orders, np.int64)
    symbols[:count] = texts.symbols
    side = texts.spread(np.arange(2 * pair_count, dtype=np.int64) & 1)
    width = (texts.distinct - 1).bit_length()

    keys = np.repeat(np.arange(pair_count, dtype=np.int64), pair_sizes)
    shared = np.empty((pair_count, orders), np.int64)
    done = 0
    while done < orders:
        step = min(orders - done, (62 - int(keys.max()).bit_length()) // width)
        for offset in range(done, done + step):
            keys <<= width
            keys |= symbols[offset : offset + count]
        keys <<= 1
        keys |= side
        if done + step < orders:
            places = np.argsort(keys)
            ordered = keys.take(places)
            keys[places] = np.cumsum(_differences(ordered) > 1)
        else:
            keys.sort()
            ordered = keys
        unmatched = _unmatched(ordered, pair_starts, [1 + width * later for later in reversed(range(step))])
        shared[:, done : done + step] = (pair_sizes[:, None] - unmatched) // 2
        done += step
    return shared


def _differences(ordered: Integers) -> Integers:
    """The bits in which each key differs from the one before, and every bit for the first."""
    differences = np.empty(len(ordered), np.int64)
    differences[0] = np.iinfo(np.int64).max
    np.bitwise_xor(ordered[1:], ordered[:-1], out=differences[1:])
    return differences


def _unmatched(ordered: Integers, pair_starts: Integers, ignored_bits: list[int]) -> Integers:
    """Per pair, the sum over its n-grams of |times in the response - times in the reference|."""
    differences = _differences(ordered)
    surplus = np.zeros(len(ordered) + 1, np.int32)
    np.cumsum((ordered.astype(np.int32) & 1) * 2 - 1, out=surplus[1:])
    starts_group = np.ones(len(ordered) + 1, bool)
    unmatched = np.empty((len(pair_starts), len(ignored_bits)), np.int64)
    for column, bits in enumerate(ignored_bits):
        np.greater_equal(differences, 1 << bits, out=starts_group[:-1])
        groups = np.flatnonzero(starts_group)
        before = surplus.take(groups)
        gaps = np.abs(before[1:] - before[:-1])
        unmatched[:, column] = np.add.reduceat(gaps, np.searchsorted(groups, pair_starts), dtype=np.int32)
    return unmatched


def clipped_ngrams(texts: Sequences, rows: Integers, orders: int) -> Integers:
    """BLEU's matches for each row: an n-gram counts at most as often as the reference that has it most often."""
    row_of_pair = np.cumsum(np.diff(rows, prepend=rows[0]) > 0)
    row_count, text_count = int(row_of_pair[-1]) + 1, len(texts.marks)
    if row_count == len(rows):
        return shared_ngrams(texts, orders)
    text = texts.spread(np.arange(text_count))
    ngrams = row_of_pair[text // 2]
    clipped = np.empty((row_count, orders), np.int64)
    for order in range(orders):
        _, ngrams = np.unique(ngrams * texts.distinct + np.roll(texts.symbols, -order), return_inverse=True)
        cells, times = np.unique(ngrams * text_count + text, return_counts=True)
        ngram, in_text = np.divmod(cells, text_count)
        firsts = np.flatnonzero(np.diff(ngram, prepend=-1))
        in_response, in_references = (np.maximum.reduceat(times * (in_text % 2 == side), firsts) for side in (0, 1))
        row = row_of_pair[in_text[firsts] // 2]
        clipped[:, order] = np.bincount(row, np.minimum(in_response, in_references), row_count)
    return clipped
