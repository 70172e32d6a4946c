"""An inverted index from pitch to the catalog frames that peak there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nmffront.separation.catalog.peaks import PITCHES


@dataclass(frozen=True, eq=False)
class PeakIndex:
    """Frames are numbered through the whole catalog, and jingle j begins at `jingle_starts[j]`.

    Those that peak at pitch p are `peak_frames[pitch_starts[p] : pitch_starts[p + 1]]`.
    """

    peak_frames: np.ndarray
    pitch_starts: np.ndarray
    jingle_starts: np.ndarray

    @classmethod
    def from_peaks(cls, frames: np.ndarray, pitches: np.ndarray, jingle_starts: Sequence[int]) -> "PeakIndex":
        pitch_starts = np.concatenate([[0], np.cumsum(np.bincount(pitches, minlength=PITCHES))])
        return cls(frames[np.argsort(pitches, kind="stable")], pitch_starts, np.array(jingle_starts, np.int64))

    def look_up(self, pitches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many frames peak at each of the pitches, and all those frames in turn."""
        stops = self.pitch_starts[pitches + 1]
        counts = stops - self.pitch_starts[pitches]
        places = np.repeat(stops - np.cumsum(counts), counts)
        places += np.arange(len(places))
        return counts, self.peak_frames.take(places)
