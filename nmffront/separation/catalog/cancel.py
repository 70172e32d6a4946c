"""Fitting an aligned jingle to the mixture: one complex tap a bin, and a gain and a small delay for each frame.

Each cell is weighted by the inverse of what is left in it, so the fit listens between the harmonics and
the words. An unweighted fit would take speech away with the music.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from nmffront.dsp.stft import Stft
from nmffront.separation.catalog.align import delay_phasors
from nmffront.separation.catalog.placement import Placement
from nmffront.separation.catalog.smoothing import blur, follow, pool
from nmffront.separation.catalog.spans import runs

_ROUNDS = 4
# For `follow`: each scale's reach, and the doubt with which it is met.
_TAP_SCALES = {32: 4.0, 8: 4.0, 2: 3.0, 0: 2.0}
_GAIN_SCALES = {48: 2.0, 16: 2.0, 6: 2.0, 2: 3.0, 0: 25.0}
_DELAY_SCALES = {48: 3.0, 16: 5.0, 4: 16.0}
_MARGIN_SECONDS = 3  # fitted on either side of where the jingle was heard
_SURE = 8.0  # deviations by which a stretch's gain must differ from zero
_MIN_DROP_DB, _MIN_DROP_FRAMES = 1.2, 15
_ECHO_FRAMES = range(2, 25, 2)
_FLOOR = 1e-11


@cache
def stft_at(rate: int) -> Stft:
    """Frames of about 60 ms, in a size that transforms quickly."""
    size = min((factor << shift for factor in (12, 15) for shift in range(4, 12)), key=lambda n: abs(n - 0.06 * rate))
    return Stft(size, size // 3)


@dataclass(frozen=True)
class Cancellation:
    """The spectrum of a jingle as it was heard in `frames`. It is zero outside `plays`, which count from there."""

    placement: Placement
    frames: slice
    music: np.ndarray
    gain: np.ndarray
    plays: list[slice]

    def is_playing(self, count: int) -> np.ndarray:
        """For each of the block's `count` frames."""
        flags = np.zeros(count, bool)
        flags[self.frames] = self.gain > 0
        return flags

    def audible(self, play: slice) -> slice:
        """The play without the faint tails that smoothing gives it."""
        loud = play.start + np.flatnonzero(self.gain[play] >= 0.1 * np.median(self.gain[play]))
        return slice(int(loud[0]), int(loud[-1]) + 1)


def fit_jingle(spectrum: np.ndarray, placement: Placement, rate: int) -> Cancellation:
    """Fit to a whole block's `stft_at(rate)`. The result has no plays unless it truly cancels something."""
    per_second = rate / stft_at(rate).hop
    since, until, margin = (round(s * per_second) for s in (placement.since, placement.until, _MARGIN_SECONDS))
    frames = slice(max(since - margin, 0), min(until + margin, len(spectrum)))
    mixture, known = spectrum[frames], _render(placement, rate, frames)
    radians = np.linspace(0, np.pi, mixture.shape[1], dtype=np.float32)
    gain, delay = np.zeros((2, len(mixture)), np.float32)
    gain[since - frames.start : until - frames.start] = 1
    known_power, cross, left = np.abs(known) ** 2, mixture * known.conj(), mixture
    for number in range(_ROUNDS):
        weights = _weights(left)
        evidence, precision = cross * weights, known_power * weights
        taps = follow(gain.astype(np.complex64) @ evidence, gain**2 @ precision, _TAP_SCALES)
        tap_power = np.abs(taps) ** 2
        heard, sureness = (evidence @ taps.conj()).real, precision @ tap_power
        gain = np.maximum(follow(heard, sureness, _GAIN_SCALES), 0)
        if 0 < number < _ROUNDS - 1:
            lateness = -gain * (evidence @ (radians * taps.conj())).imag
            step = follow(lateness, gain**2 * (precision @ (radians**2 * tap_power)), _DELAY_SCALES).clip(-2, 2)
            delay += step
            known *= delay_phasors(step, radians)
            cross = mixture * known.conj()
        music = known * taps
        music *= gain[:, None]
        left = mixture - music
    plays = _plays(gain, heard, sureness, _drop_db(mixture, left, rate))
    is_playing = np.zeros(len(gain), bool)
    for play in plays:
        is_playing[play] = True
    if plays:
        side = _render(placement, rate, frames, side=True) if placement.jingle.is_stereo else None
        side = None if side is None else side * delay_phasors(delay, radians) * gain[:, None]
        music = mixture - _cancel_further(left, music, side)
    return Cancellation(placement, frames, music * is_playing[:, None], gain * is_playing, plays)


def _render(placement: Placement, rate: int, frames: slice, *, side: bool = False) -> np.ndarray:
    stft = stft_at(rate)
    count = (frames.stop - frames.start) * stft.hop - stft.lead
    return stft.analyse(placement.play(frames.start * stft.hop / rate, count, rate, side=side))


def _weights(left: np.ndarray) -> np.ndarray:
    power = blur(np.abs(left) ** 2)
    power += _FLOOR
    return np.reciprocal(power, out=power)


def _drop_db(mixture: np.ndarray, left: np.ndarray, rate: int) -> np.ndarray:
    """By how much each frame's cells below 4 kHz have fallen, on average."""
    band = slice(mixture.shape[1] * 8000 // max(rate, 8000))
    return 20 * np.log10((np.abs(mixture[:, band]) + 1e-6) / (np.abs(left[:, band]) + 1e-6)).mean(axis=1)


def _plays(gain: np.ndarray, heard: np.ndarray, sureness: np.ndarray, drop_db: np.ndarray) -> list[slice]:
    """The runs of frames with a gain that chance does not explain, and that a lone click does not either."""
    is_heard = (gain > 0.003 * gain.max()) & (pool(heard, 20) > 2 * np.sqrt(pool(sureness, 20)))
    return [
        run
        for run in runs(is_heard, bridge=25)
        if gain[run] @ heard[run] > _SURE * np.sqrt(gain[run] ** 2 @ sureness[run])
        and np.count_nonzero(drop_db[run] > _MIN_DROP_DB) >= _MIN_DROP_FRAMES
    ]


def _cancel_further(left: np.ndarray, music: np.ndarray, side: np.ndarray | None) -> np.ndarray:
    """Take out the stereo difference and a room's echoes, where what is left shows that they are there."""
    for _ in range(3):
        weights, before = _weights(left), left
        if side is not None:
            left = _without(side, left, weights)
        for lag in _ECHO_FRAMES[: len(music) // 16]:
            echoless = _without(np.pad(music[:-lag], ((lag, 0), (0, 0))), left, weights)
            if echoless is left:
                break
            left = echoless
        if left is before:
            break
        left = _without(music, left, weights)
    return left


def _without(part: np.ndarray, left: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`left` less a filtered `part`; or `left` itself, unless the two halves of the block agree on that filter."""
    weighted = part.conj() * weights
    products, precision = left * weighted, (part * weighted).real.sum(axis=0)
    early, late = (half.sum(axis=0) for half in np.array_split(products, 2))
    agreement = (early * late.conj()).real / (precision + 1e-9)
    if agreement.mean() < 0.5:
        return left
    return left - part * follow(early + late, precision, _TAP_SCALES)
