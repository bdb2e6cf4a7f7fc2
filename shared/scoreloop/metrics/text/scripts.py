"""Which writing systems put no spaces between words."""

import numpy as np
from numpy.typing import NDArray

Ranges = tuple[tuple[int, int], ...]

HAN: Ranges = ((0x3005, 0x3007), (0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x323AF))

OTHER_UNSPACED: Ranges = (
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19FF),  # Tai Le, New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0x3040, 0x312F),  # Hiragana, Katakana, Bopomofo
    (0x31F0, 0x31FF),  # more Katakana
    (0xA000, 0xA48F),  # Yi
    (0xA980, 0xA9FF),  # Javanese, more Myanmar
    (0xAA60, 0xAADF),  # more Myanmar, Tai Viet
    (0xFF66, 0xFF9F),  # half-width Katakana
)


def within(code_point: int, ranges: Ranges) -> bool:
    return any(first <= code_point <= last for first, last in ranges)


def count_within(code_points: NDArray[np.int32], ranges: Ranges) -> int:
    return sum(int(np.count_nonzero((code_points >= first) & (code_points <= last))) for first, last in ranges)
