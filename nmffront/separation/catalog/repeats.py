"""Telling the repeats of repetitive music apart, which votes are too coarse to do."""

from dataclasses import replace

import numpy as np

from nmffront.separation.catalog.align import phases
from nmffront.separation.catalog.peaks import FRAME_SECONDS, RATE, STFT
from nmffront.separation.catalog.placement import Placement

_REACH_SECONDS = 150
_PROBE_SECONDS = 6


def best_repeat(heard: np.ndarray, placement: Placement) -> Placement:
    """Move the placement to where it fits the `heard` phases best, trying every sample of the jingle within reach."""
    first = round(max(placement.since, (placement.since + placement.until - _PROBE_SECONDS) / 2) / FRAME_SECONDS)
    rows = heard[first : round(placement.until / FRAME_SECONDS)][: round(_PROBE_SECONDS / FRAME_SECONDS)]
    probe = STFT.synthesise(rows, len(rows) * STFT.hop)
    lags = round(min(placement.jingle.seconds / placement.speed, 2 * _REACH_SECONDS) * RATE)
    known = placement.play(first * FRAME_SECONDS - lags / RATE / 2, lags + len(probe), RATE)
    known = STFT.synthesise(phases(STFT.analyse(known)), len(known))
    size = min(factor << ((len(known) - 1) // factor).bit_length() for factor in (4, 5, 6))
    cross = np.fft.rfft(known, size, norm="ortho") * np.fft.rfft(probe, size, norm="ortho").conj()
    power = np.abs(np.fft.ifft(cross, size, norm="ortho")[:lags]) ** 2
    # Three neighbours hold a peak's power wherever it falls between samples.
    lag = int(np.convolve(power, np.ones(3, np.float32), "same").argmax())
    return replace(placement, start=placement.start + placement.speed * (lag - lags / 2) / RATE)
