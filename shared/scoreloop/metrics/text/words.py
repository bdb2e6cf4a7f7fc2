"""Splitting texts into words, all texts of a chunk at once. Equal words get equal numbers; nothing is hashed."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoreloop.metrics.text.pairs import Chunk
from scoreloop.metrics.text.scripts import HAN, OTHER_UNSPACED, Ranges, within
from scoreloop.metrics.text.sequences import END_MARKS, Characters, Integers, Sequences, as_text, with_end_marks

BleuTokenizer = Literal["13a", "zh", "char"]
RougeTokenizer = Literal["unicode", "ascii"]

# Kinds of character. Those from _JOINS up form words with their neighbours.
_GAP, _ALONE, _POINT, _JOINS, _DIGIT, _HYPHEN, _MARK = range(7)


@dataclass(frozen=True)
class Words(Sequences):
    line_starts: Integers  # the first word after each line break


def bleu_words(chunk: Chunk, tokenizer: BleuTokenizer) -> Sequences:
    """The tokens of sacrebleu's tokenizer of that name."""
    if tokenizer == "char":
        return without_spaces(chunk.characters)
    characters = chunk.rewritten(str.strip if tokenizer == "zh" else _without_markup)
    kinds = characters.classify(_zh_kind if tokenizer == "zh" else _13a_kind, end_mark=_ALONE)
    joins = kinds >= _JOINS
    hyphens = np.flatnonzero(kinds == _HYPHEN)
    joins[hyphens[kinds[hyphens - 1] == _DIGIT]] = False
    attached = joins & np.roll(joins, 1)
    digits = kinds == _DIGIT
    if tokenizer == "zh":  # it pads no spaces around a text, so an edge splits nothing, just as a digit does not
        digits[characters.marks] = True
    _attach_decimal_points(np.flatnonzero(kinds == _POINT), digits, attached)
    attached[characters.marks] = attached[characters.starts] = False
    return _number_words(characters, kinds != _GAP, attached)


def rouge_words(chunk: Chunk, tokenizer: RougeTokenizer, stem: bool) -> Words:
    if tokenizer == "ascii":
        characters = chunk.rewritten(str.lower)
        kinds = characters.classify(_ascii_kind, end_mark=_ALONE)
    else:
        characters = _folded(chunk.rewritten(partial(unicodedata.normalize, "NFC")))
        kinds = characters.classify(_unicode_kind, end_mark=_ALONE)
    joins = kinds == _JOINS
    accents = np.flatnonzero(kinds == _MARK)
    bases = _run_starts(accents) - 1
    # An accent belongs to the letter before it, and to nothing where there is none.
    stray = (kinds[bases] == _GAP) | (characters.symbols[bases] < END_MARKS)
    kinds[accents[stray]] = _GAP
    joins[accents] = joins[bases]
    attached = joins & np.roll(joins, 1)
    attached[accents] = True
    return _number_words(characters, kinds != _GAP, attached, _stem if stem else None)


def without_spaces(characters: Characters) -> Sequences:
    return characters.only(characters.classify(str.isspace, end_mark=False) == 0)


def _number_words(
    characters: Characters,
    keep: NDArray[np.bool_],
    attached: NDArray[np.bool_],
    respell: Callable[[str], str] | None = None,
) -> Words:
    """Each kept character starts a word unless it is attached to the one before."""
    kept = np.flatnonzero(keep)
    letters = characters.symbols.take(kept)
    firsts = np.flatnonzero(~attached.take(kept))
    offsets = np.append(firsts, len(letters)).astype(np.int32) * letters.itemsize
    words = pa.Array.from_buffers(pa.binary(), len(firsts), [None, pa.py_buffer(offsets), pa.py_buffer(letters)])
    encoded = words.dictionary_encode()
    numbers = encoded.indices.to_numpy()
    if respell:
        number_of: dict[str, int] = {}
        spellings = map(respell, _spellings(encoded.dictionary, characters))
        numbers = np.array([number_of.setdefault(word, len(number_of)) for word in spellings], np.int32).take(numbers)
    positions = kept.take(firsts)
    marks = np.searchsorted(positions, characters.marks)
    newline = characters.alphabet.find("\n")
    breaks = np.flatnonzero(characters.symbols == newline + END_MARKS) if newline >= 0 else kept[:0]
    symbols = with_end_marks(numbers + END_MARKS, marks)
    return Words(symbols, marks, len(encoded.dictionary) + END_MARKS, np.searchsorted(positions, breaks))


def _spellings(vocabulary: pa.Array, characters: Characters) -> list[str]:
    _, offsets, data = vocabulary.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(vocabulary) + 1) // characters.symbols.itemsize
    code_points = np.frombuffer((" " * END_MARKS + characters.alphabet).encode("utf-32-le"), "<u4")
    text = as_text(code_points.take(np.frombuffer(data, characters.symbols.dtype, bounds[-1])))
    return [text[start:stop] for start, stop in pairwise(bounds.tolist())]


def _run_starts(positions: Integers) -> Integers:
    """For each position, the first of the unbroken run that it is in."""
    return np.maximum.accumulate(np.where(np.diff(positions, prepend=-2) > 1, positions, 0))


def _attach_decimal_points(points: Integers, digits: NDArray[np.bool_], attached: NDArray[np.bool_]) -> None:
    """Keep `3.14` and `1,000` whole.

    mteval splits off points and commas with two substitutions that each consume two characters, so in a run such as
    `1...2` it passes over every other one. The last of a run stays with a following digit if it was passed over.
    """
    firsts = _run_starts(points)
    odd_length = (points - firsts) % 2 == 0
    stays = digits[points + 1] & (digits[firsts - 1] == odd_length)
    attached[points[stays] + 1] = True
    attached[points[stays & (points == firsts)]] = True


def _without_markup(text: str) -> str:
    if "&" not in text and "<" not in text and "\n" not in text:
        return text
    plain = text.rstrip().replace("<skipped>", "").replace("-\n", "")
    return plain.replace("&quot;", '"').replace("&amp;", "&").replace("&lt;", "<").replace("&gt;", ">")


@cache
def _13a_kind(character: str) -> int:
    if character.isspace():
        return _GAP
    if character in '!"#$%&()*+/:;<=>?@[\\]^_`{|}~':
        return _ALONE
    if character in "0123456789":
        return _DIGIT
    return {".": _POINT, ",": _POINT, "-": _HYPHEN}.get(character, _JOINS)


# What sacrebleu's zh splits off in effect. Its ranges for the supplementary planes are written with four-digit escapes
# and so select punctuation and symbols from U+2001 instead. Published scores depend on that.
_ZH_ALONE: Ranges = (
    (0x2001, 0x2A6D),
    (0x2E80, 0x2FDF),
    (0x2FF0, 0x303F),
    (0x3100, 0x312F),
    (0x31A0, 0x31EF),
    (0x3200, 0x4DB5),
    (0x4E00, 0x9FBB),
    (0xF900, 0xFA2D),
    (0xFA30, 0xFA6A),
    (0xFA70, 0xFAD9),
    (0xFE10, 0xFE1F),
    (0xFE30, 0xFE4F),
    (0xFF00, 0xFFEF),
)


@cache
def _zh_kind(character: str) -> int:
    return _ALONE if not character.isspace() and within(ord(character), _ZH_ALONE) else _13a_kind(character)


@cache
def _ascii_kind(character: str) -> int:
    return _JOINS if character.isascii() and character.isalnum() else _GAP


@cache
def _unicode_kind(character: str) -> int:
    category = unicodedata.category(character)
    if category in ("Mn", "Mc") and "VARIATION SELECTOR" not in unicodedata.name(character, ""):
        return _MARK
    if category[0] not in "LN":
        return _GAP
    return _ALONE if category != "Nd" and within(ord(character), HAN + OTHER_UNSPACED) else _JOINS


def _folded(characters: Characters) -> Characters:
    """Both cases of a letter as one symbol."""
    alphabet = "".join(map(_fold, characters.alphabet))
    symbol_of = {character: symbol for symbol, character in enumerate(alphabet, END_MARKS)}
    table = np.array([*range(END_MARKS), *map(symbol_of.__getitem__, alphabet)], characters.symbols.dtype)
    return replace(characters, symbols=table.take(characters.symbols), alphabet=alphabet)


@cache
def _fold(character: str) -> str:
    folded = character.casefold()
    return folded if len(folded) == 1 else character.lower()[0]


@lru_cache(maxsize=200_000)
def _stem(word: str) -> str:
    """As rouge-score does it. Porter's rules are for English, so other alphabets are left alone."""
    return _porter()(word) if len(word) > 3 and word.isascii() else word


@cache
def _porter() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    stem: Callable[[str], str] = PorterStemmer().stem
    return stem
