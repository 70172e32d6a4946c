"""Guessing which recording plays, and from where, by letting the peaks of the input vote."""

from dataclasses import dataclass

import numpy as np

from nmffront.separation.catalog import peaks
from nmffront.separation.catalog.index import PeakIndex

_PEAKS_PER_GROUP = 80
_WINDOW_FRAMES = 200  # a longer window would bury a short jingle in chance votes
_BACKGROUND_FRAMES = 64


@dataclass(frozen=True)
class Guess:
    """Jingle number `jingle` would be at `start` seconds at the input's first sample; `lead` is in deviations."""

    jingle: int
    start: float
    lead: float


class Ballot:
    """Each pair of equal pitches, one in `window` of the input and one in the catalog, votes for its offset."""

    def __init__(self, index: PeakIndex, magnitudes: np.ndarray, window: slice) -> None:
        self.window, self._starts = window, index.jingle_starts
        self._span = window.stop - window.start
        frames, self._catalog_frames = index.look_up(*peaks.find_peaks(magnitudes[window], _PEAKS_PER_GROUP))
        self._offsets = self._catalog_frames + (self._span - frames)
        groups = (self._starts[-1] + self._span) // _BACKGROUND_FRAMES + 1
        self._votes = np.bincount(self._offsets, minlength=groups * _BACKGROUND_FRAMES).astype(np.float32)

    def guesses(self, count: int, share: float, width: int = 1) -> list[Guess]:
        """Up to `count` offsets with at least `share` of the best lead, pooling votes over `width` frames."""
        votes = self._votes if width == 1 else self._votes.reshape(-1, width) @ np.ones(width, np.float32)
        votes = votes.reshape(-1, _BACKGROUND_FRAMES // width)
        background = votes @ np.full((votes.shape[1], 1), 1 / votes.shape[1], np.float32)
        if width > 1:  # a stretched version fills much of its own group
            background = np.convolve(background[:, 0], np.full(5, 0.2, np.float32))[2:-2, None]
        leads = ((votes - background) / np.sqrt(background + 1)).ravel()
        places = np.flatnonzero(leads >= max(1, share * leads.max()))
        chosen: list[int] = []
        for place in places[np.argsort(-leads[places], kind="stable")][: 3 * count].tolist():
            if len(chosen) < count and all(abs(place - other) > 1 for other in chosen):
                chosen.append(place)
        return [self._guess(place * width, width, float(leads[place])) for place in chosen]

    def _guess(self, offset: int, width: int, lead: float) -> Guess:
        voters = self._catalog_frames[(self._offsets >= offset) & (self._offsets < offset + width)]
        jingle = int(np.bincount(np.searchsorted(self._starts, voters, "right") - 1).argmax())
        start = offset + (width - 1) / 2 - self._span - self.window.start - int(self._starts[jingle])
        return Guess(jingle, start * peaks.FRAME_SECONDS, lead)


def hold_ballots(index: PeakIndex, magnitudes: np.ndarray) -> list[Ballot]:
    count = max(1, round(len(magnitudes) / _WINDOW_FRAMES))
    edges = [number * len(magnitudes) // count for number in range(count + 1)]
    return [Ballot(index, magnitudes, slice(*edges[number : number + 2])) for number in range(count)]
