"""Guessing which recording plays, from where and how fast, by letting the peaks of the input vote."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nmffront.separation.catalog import peaks
from nmffront.separation.catalog.collection import Catalog
from nmffront.separation.catalog.placement import Placement

CLEAR_LEAD = 7.0  # more than chance gives, even in hours of music
LOOSE_FRAMES = 8  # votes pooled over this many frames find a jingle whose tempo has changed
SHORT_CATALOG_SECONDS = 600  # a longer one is searched less widely, so that it costs little more
_SPEEDS = 1.002 ** np.arange(-23, 24)
_PEAKS_PER_GROUP = 80
_WINDOW_FRAMES = 200  # a longer window would bury a short jingle in chance votes
_BACKGROUND_FRAMES = 64


@dataclass(frozen=True)
class Guess:
    """`lead` is by how many deviations its votes exceed those of the offsets around it."""

    placement: Placement
    lead: float


@dataclass(frozen=True, eq=False)
class Ballot:
    """Each pair of equal pitches, one in `window` of the input and one in the catalog, votes for its offset.

    The input's peaks are at `frames`, counted from the window's start, and the music is taken to play at `speed`.
    """

    catalog: Catalog
    window: slice
    frames: np.ndarray
    pitches: np.ndarray
    speed: float = 1.0

    def guesses(self, count: int, share: float, width: int = 1) -> list[Guess]:
        """Up to `count` offsets with at least `share` of the best lead, pooling votes over `width` frames.

        Of those whose lead is not clear, only the first or the first two are worth testing.
        """
        leads = _leads(self._votes, width)
        places = np.flatnonzero(leads >= max(1, share * leads.max()))
        chosen: list[int] = []
        for place in places[np.argsort(-leads[places], kind="stable")][: 3 * count].tolist():
            if len(chosen) < count and all(abs(place - other) > 1 for other in chosen):
                chosen.append(place)
        weak = 1 if self.catalog.seconds > SHORT_CATALOG_SECONDS else 2
        chosen = chosen[:weak] + [place for place in chosen[weak:] if leads[place] > CLEAR_LEAD]
        return [Guess(self._placement(place * width, width), float(leads[place])) for place in chosen]

    @cached_property
    def loose_lead(self) -> float:
        return float(_leads(self._votes, LOOSE_FRAMES).max())

    def retuned(self) -> "Ballot":
        """The ballot at another speed, if the pitches clearly agree better there."""
        if self.catalog.seconds > SHORT_CATALOG_SECONDS or _leads(self._votes, 1).max() > 2 * CLEAR_LEAD:
            return self
        votes = self._count(self._cast(_SPEEDS)[0], len(_SPEEDS))
        leads = _leads(votes, LOOSE_FRAMES).reshape(len(_SPEEDS), -1).max(axis=1)
        best = int(leads.argmax())
        if leads[best] < max(CLEAR_LEAD, 1.2 * self.loose_lead):
            return self
        near = slice(max(best - 1, 0), best + 2)
        speed = np.average(_SPEEDS[near], weights=leads[near] ** 2 + 1e-9)
        return Ballot(self.catalog, self.window, self.frames, self.pitches, float(speed))

    @property
    def _reach(self) -> int:
        """Added to each offset, so that none is negative."""
        return 2 * (self.window.stop - self.window.start)

    @property
    def _offset_count(self) -> int:
        return int((self.catalog.index.jingle_starts[-1] + self._reach) // _BACKGROUND_FRAMES + 1) * _BACKGROUND_FRAMES

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        return self._cast(np.array([self.speed]))

    @cached_property
    def _votes(self) -> np.ndarray:
        return self._count(self._pairs[0], 1)

    def _cast(self, speeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each vote's offset and catalog frame. Each speed's offsets are numbered on from those of the one before."""
        shifts = np.arange(len(speeds))[:, None] * self._offset_count + self._reach - speeds[:, None] * self.frames
        pitches = np.minimum(self.pitches / speeds[:, None], peaks.PITCHES - 1)
        counts, frames = self.catalog.index.look_up(np.rint(pitches).astype(np.intp).ravel())
        return frames + np.repeat(np.rint(shifts).astype(np.int32), counts), frames

    def _count(self, offsets: np.ndarray, speeds: int) -> np.ndarray:
        return np.bincount(offsets, minlength=speeds * self._offset_count).astype(np.float32)

    def _placement(self, offset: int, width: int) -> Placement:
        (offsets, frames), starts = self._pairs, self.catalog.index.jingle_starts
        voters = frames[(offsets >= offset) & (offsets < offset + width)]
        jingle = int(np.bincount(np.searchsorted(starts, voters, "right") - 1).argmax())
        start = offset + (width - 1) / 2 - self._reach - self.speed * self.window.start - int(starts[jingle])
        start, since, until = (edge * peaks.FRAME_SECONDS for edge in (start, self.window.start, self.window.stop))
        return Placement(self.catalog.jingles[jingle], start, self.speed, since, until)


def _leads(votes: np.ndarray, width: int) -> np.ndarray:
    votes = votes if width == 1 else votes.reshape(-1, width) @ np.ones(width, np.float32)
    votes = votes.reshape(-1, _BACKGROUND_FRAMES // width)
    background = votes @ np.full((votes.shape[1], 1), 1 / votes.shape[1], np.float32)
    if width > 1:  # a stretched version fills much of its own group
        background = np.convolve(background[:, 0], np.full(5, 0.2, np.float32))[2:-2, None]
    return ((votes - background) / np.sqrt(background + 1)).ravel()


def hold_ballots(catalog: Catalog, magnitudes: np.ndarray) -> list[Ballot]:
    count = max(1, round(len(magnitudes) / _WINDOW_FRAMES))
    edges = [number * len(magnitudes) // count for number in range(count + 1)]
    windows = (slice(*edges[number : number + 2]) for number in range(count))
    return [Ballot(catalog, window, *peaks.find_peaks(magnitudes[window], _PEAKS_PER_GROUP)) for window in windows]
