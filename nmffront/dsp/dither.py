"""Gaussian dither at the cost of copying it."""

import functools
import hashlib

import numpy as np

from nmffront.dsp.framing import frames_of

# One for each value of a uint16.
TABLE_STARTS = 1 << 16


class Dither:
    """Noise for one utterance's frames, decided by `seed` alone.

    Drawing a normal number for each sample would cost twice as much as all the rest of an MFCC. Each frame
    gets the sum of two runs from a table of normal numbers instead: as white and as Gaussian, in 2^31 ways.
    """

    def __init__(self, deviation: float, size: int, seed: str) -> None:
        self._runs = _runs(deviation, size)
        self._seed = seed.encode(errors="surrogateescape")
        self._draws = 0

    def add_to(self, frames: np.ndarray) -> None:
        self._draws += 1
        digest = hashlib.shake_128(b"%d %b" % (self._draws, self._seed)).digest(4 * len(frames))
        for starts in np.frombuffer(digest, "<u2").reshape(2, -1):
            frames += self._runs[starts]


@functools.lru_cache(maxsize=4)
def _runs(deviation: float, size: int) -> np.ndarray:
    table = np.random.default_rng(0).standard_normal(TABLE_STARTS + size - 1, np.float32)
    table *= deviation / np.sqrt(2)
    return frames_of(table, size, 1)
