"""A yes or no for each byte of a text, packed 64 to a word, so that NumPy treats many at a time.

The first byte is the lowest bit of the first word. There is always a spare bit after the last.
"""

import numpy as np

_BLOCK = 2**18  # bytes, which stay in the CPU's cache


def of(text: bytes, letters: bytes) -> np.ndarray:
    """For each of the letters, the words that mark it in the text."""
    codes = np.frombuffer(text, np.uint8)
    octets = np.zeros((len(letters), 8 * (len(text) // 64 + 1)), np.uint8)
    for start in range(0, len(text), _BLOCK):
        block = codes[start : start + _BLOCK]
        for row, letter in zip(octets, letters, strict=True):
            marks = np.packbits(block == letter, bitorder="little")
            row[start // 8 : start // 8 + len(marks)] = marks
    return octets.view("<u8")


def places(words: np.ndarray) -> np.ndarray:
    """Where the marks are. It is quick if they are few."""
    marked = np.flatnonzero(words != 0)
    unpacked = np.unpackbits(words[marked].view(np.uint8), bitorder="little")
    within = np.flatnonzero(unpacked.view(bool))
    return 64 * marked[within >> 6] + (within & 63)


def at(words: np.ndarray, where: np.ndarray) -> np.ndarray:
    return (words[where >> 6] >> (where & 63).astype(np.uint64) & 1).astype(bool)


def counts_between(words: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """How many marks lie before the first end, and between each end and the next.

    >>> counts_between(of(b",123456789" * 20, b",")[0], np.array([5, 64, 200])).tolist()
    [1, 6, 13]
    """
    through_word = np.cumsum(np.bitwise_count(words), dtype=np.int64)
    word = ends >> 6
    from_end_on = np.bitwise_count(words[word] >> (ends & 63).astype(np.uint64))
    return np.diff(through_word[word] - from_end_on, prepend=0)


def odd_so_far(words: np.ndarray) -> np.ndarray:
    """Whether the marks up to and including each place are odd in number."""
    odd = words.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << shift
    through_word = np.bitwise_xor.accumulate(odd >> 63)
    odd[1:] ^= through_word[:-1] * ~np.uint64(0)
    return odd


def after(words: np.ndarray) -> np.ndarray:
    """The places just after a mark, and the very first."""
    return words << 1 | np.append(np.uint64(1), words[:-1] >> 63)


def before(words: np.ndarray) -> np.ndarray:
    """The places just before a mark."""
    return words >> 1 | np.append(words[1:] << 63, np.uint64(0))
