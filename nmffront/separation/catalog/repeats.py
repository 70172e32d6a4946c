"""Telling the repeats of repetitive music apart, which votes are too coarse to do."""

import numpy as np

from nmffront.separation.catalog.align import Placement, phases
from nmffront.separation.catalog.peaks import FRAME_SECONDS, RATE, STFT

_REACH_SECONDS = 150
_PROBE_SECONDS = 6


def best_repeat(heard: np.ndarray, placement: Placement) -> float:
    """The start that fits the `heard` phases best, among every sample of the jingle within reach of `placement`."""
    since = max(placement.since, (placement.since + placement.until - _PROBE_SECONDS) / 2)
    rows = heard[round(since / FRAME_SECONDS) :][: round(min(placement.until - since, _PROBE_SECONDS) / FRAME_SECONDS)]
    probe = STFT.synthesise(rows, len(rows) * STFT.hop)
    lags = round(min(placement.jingle.seconds, 2 * _REACH_SECONDS) * RATE)
    first = placement.start + round(since / FRAME_SECONDS) * FRAME_SECONDS - lags / RATE / 2
    known = placement.jingle.play(first, lags + len(probe), RATE, placement.speed)
    known = STFT.synthesise(phases(STFT.analyse(known)), len(known))
    size = min(factor << ((len(known) - 1) // factor).bit_length() for factor in (4, 5, 6))
    cross = np.fft.rfft(known, size, norm="ortho") * np.fft.rfft(probe, size, norm="ortho").conj()
    power = np.abs(np.fft.ifft(cross, size, norm="ortho")[:lags]) ** 2
    # Three neighbours hold a peak's power wherever it falls between samples.
    lag = int(np.convolve(power, np.ones(3, np.float32), "same").argmax())
    return placement.start + (lag * placement.speed - lags / 2) / RATE
