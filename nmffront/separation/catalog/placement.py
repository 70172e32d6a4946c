"""Where a jingle lies in the input."""

from dataclasses import dataclass

import numpy as np

from nmffront.separation.catalog.jingle import Jingle
from nmffront.separation.catalog.peaks import FRAME_SECONDS


@dataclass(frozen=True)
class Placement:
    """At `t` seconds of the input, the loop of `jingle` is at `start + speed * t`; it is heard `since` to `until`."""

    jingle: Jingle
    start: float
    speed: float
    since: float
    until: float

    def play(self, time: float, count: int, rate: int, *, side: bool = False) -> np.ndarray:
        """`count` samples, from `time` seconds of the input."""
        return self.jingle.play(self.start + self.speed * time, count, rate, self.speed, side=side)

    def is_among(self, others: list["Placement"]) -> bool:
        """Whether one of them is the same jingle, and in step with this one where this one is heard."""
        middle, seconds = (self.since + self.until) / 2, self.jingle.seconds
        same = (other for other in others if other.jingle is self.jingle)
        gaps = ((other.start - self.start + (other.speed - self.speed) * middle) % seconds for other in same)
        return any(min(gap, seconds - gap) < 1.2 * FRAME_SECONDS for gap in gaps)
