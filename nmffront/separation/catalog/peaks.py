"""Spectral peaks, by which a catalog is searched. Catalog files store them: these settings are part of the format."""

import numpy as np

from nmffront.dsp.stft import Stft

RATE = 8000
STFT = Stft(1024, 256)
FRAME_SECONDS = STFT.hop / RATE
STEPS_PER_BIN = 3
PITCHES = STFT.bins * STEPS_PER_BIN

_LOWEST_BIN, _HIGHEST_BIN = 10, 486
_GROUP_FRAMES = 16
_SILENCE = 1e-7
# Music falls off with frequency; without a tilt, every chosen peak would lie in the bass.
_TILT = np.sqrt(np.arange(STFT.bins, dtype=np.float32))


def find_peaks(magnitudes: np.ndarray, per_group: int) -> tuple[np.ndarray, np.ndarray]:
    """The frame and pitch of the strongest local maxima in each half second, in order of time."""
    flat = magnitudes.ravel()
    highest = _running_max(_running_max(magnitudes).ravel())
    is_peak = ((flat == highest) & (flat > _SILENCE)).reshape(magnitudes.shape)
    is_peak[:, :_LOWEST_BIN] = is_peak[:, _HIGHEST_BIN:] = False
    cells = np.flatnonzero(is_peak)
    frames, bins = np.divmod(cells, STFT.bins)
    groups = frames // _GROUP_FRAMES
    order = np.argsort(groups * 100.0 - np.log(flat[cells] * _TILT[bins]))
    chosen = order[np.arange(len(order)) - np.searchsorted(groups, groups) < per_group]
    below, centre, above = (np.log(flat[cells[chosen] + step] + _SILENCE) for step in (-1, 0, 1))
    vertex = 0.5 * (below - above) / np.minimum(below - 2 * centre + above, -1e-3)
    return frames[chosen], np.rint(STEPS_PER_BIN * (bins[chosen] + vertex)).astype(np.intp)


def _running_max(values: np.ndarray) -> np.ndarray:
    """The maximum within two places along the first axis."""
    for _ in range(2):
        pairs = np.maximum(values[1:], values[:-1])
        values = values.copy()
        values[1:] = pairs
        np.maximum(values[:-1], pairs, out=values[:-1])
    return values
