"""Turning down the music that cancellation leaves, such as reverberation."""

import numpy as np

from nmffront.separation.catalog.smoothing import blur

_BAND_BINS = 32
_VOTING_BANDS = 7  # those below about 3.7 kHz, where any music is
_MIN_GAIN = 0.3
_FLOOR_TO_MEAN = 2.0


def leftover(left: np.ndarray, music: np.ndarray) -> np.ndarray:
    """The part of the spectrum `left` to remove, given the `music` that was cancelled from it.

    In each band a fixed share of the music's power is taken to remain. It shows as a floor, between the words,
    that is higher under loud music than under soft; the speech's own room noise is not, and so is left alone.
    """
    left_power, music_power = blur(np.abs(left) ** 2) + 1e-14, blur(np.abs(music) ** 2) + 1e-14
    bands = left.shape[1] // _BAND_BINS
    left_cells, music_cells = (
        power[::2, : bands * _BAND_BINS].reshape(-1, bands, _BAND_BINS)[..., ::2].transpose(1, 0, 2).reshape(bands, -1)
        for power in (left_power, music_power)
    )
    half = music_cells.shape[1] // 2
    order = np.argpartition(music_cells, half, axis=1)
    soft, loud = np.split(np.take_along_axis(left_cells, order, axis=1), [half], axis=1)
    rise = _floor(loud) - 2 * _floor(soft)
    shares = (rise / _floor(np.take_along_axis(music_cells, order[:, half:], axis=1))).clip(0, 1)
    # A pause that falls under soft music by chance raises a band or two; reverberation raises most.
    shares = np.minimum(shares, 2 * np.median(shares[:_VOTING_BANDS]))
    shares = np.interp(np.arange(left.shape[1]), (np.arange(bands) + 0.5) * _BAND_BINS, shares).astype(np.float32)
    return left * np.minimum(_FLOOR_TO_MEAN * shares * music_power / left_power, 1 - _MIN_GAIN)


def _floor(cells: np.ndarray) -> np.ndarray:
    rank = cells.shape[1] // 6
    return np.partition(cells, rank, axis=1)[:, rank]
