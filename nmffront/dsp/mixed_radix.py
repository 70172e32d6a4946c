"""Kaldi's Fourier transform for sizes other than powers of two.

Kaldi reaches each root of unity by repeated multiplication in single precision. The drift leaks strong bands
into weak ones and moves the cepstra of speech by over 0.01, so an exact transform does not match it.
"""

import functools
import itertools

import numpy as np


def drifting_rfft(frames: np.ndarray) -> np.ndarray:
    """(frames, size) float32, of even size, to (frames, size / 2) complex64, scaled by 1 / sqrt(size)."""
    size = frames.shape[1]
    packed = _fft(frames.view(np.complex64).T[:, None])[:, 0].T
    mirrored = np.roll(packed[:, ::-1], 1, axis=1).conj()
    spectrum = packed + mirrored - 1j * _unpacking_roots(size) * (packed - mirrored)
    return np.ascontiguousarray(spectrum * (0.5 / size**0.5))


def _fft(signals: np.ndarray) -> np.ndarray:
    """Transform the first axis of (size, signals, frames), by its smallest factor first."""
    size, count, frames = signals.shape
    if size == 1:
        return signals
    butterflies = _butterflies(size)
    rest, radix, _ = butterflies.shape
    parts = _fft(signals.reshape(rest, radix * count, frames)).reshape(rest, radix, count * frames)
    return (butterflies @ parts).swapaxes(0, 1).reshape(signals.shape)


@functools.lru_cache(maxsize=32)
def _butterflies(size: int) -> np.ndarray:
    """(size / radix, outputs, inputs)."""
    radix = next(factor for factor in itertools.count(2) if size % factor == 0)
    roots = _powers(_powers(np.complex64(1), _root(size), size // radix), _root(radix), radix)
    return _powers(np.ones_like(roots), roots, radix)


@functools.lru_cache(maxsize=4)
def _unpacking_roots(size: int) -> np.ndarray:
    lower = _powers(np.complex64(1), _root(size), size // 4 + 1)
    return np.concatenate([lower, -lower[(size // 2 - 1) // 2 : 0 : -1].conj()])


def _root(order: int) -> np.complex64:
    return np.complex64(np.exp(1j * float(np.float32(-2 * np.pi / order))))


def _powers(first: np.ndarray | np.complex64, step: np.ndarray | np.complex64, count: int) -> np.ndarray:
    """first * step^n along a new last axis. In real arithmetic, since numpy's complex product rounds otherwise."""
    powers = np.empty((*first.shape, count), np.complex64)
    real, imag = first.real, first.imag
    for index in range(count):
        powers[..., index] = real + 1j * imag
        real, imag = real * step.real - imag * step.imag, real * step.imag + imag * step.real
    return powers
