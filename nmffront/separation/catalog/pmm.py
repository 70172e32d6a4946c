"""Demir et al.'s model (Eqs. 1 to 9): NMF speech plus one filtered, scaled catalog frame at each time.

The literal E-step takes a logarithm for every time, catalog frame and bin. Nearly all of those frames have no
posterior weight, so each time keeps a shortlist, which two matrix products refresh. Frames only ever give way to
better ones, so the likelihood summed over the shortlists still never falls; with a full list this is plain EM.
"""

from dataclasses import dataclass

import numpy as np

from nmffront.nmf.learn import FLOOR
from nmffront.separation.catalog.markov import FrameChain

SHORTLIST = 4
SPEECH_BASES = 30
ITERATIONS = 30
GAMMA_SHAPE = 2000.0
_RUN_FRAMES = 64  # times handled together; bounds the memory of the E-step


@dataclass
class Parameters:
    """U (bases, bins), V (frames, bases), f (bins,) and v (frames,) in the paper."""

    bases: np.ndarray
    excitations: np.ndarray
    filter: np.ndarray
    gain: np.ndarray

    @classmethod
    def start(cls, counts: np.ndarray, components: np.ndarray, bases: int | np.ndarray) -> "Parameters":
        """Share the mixture evenly between speech and music. `bases` is a number of bases to draw, or the bases."""
        rng = np.random.default_rng(0)
        if not isinstance(bases, np.ndarray):
            bases = (counts.mean(axis=0) + FLOOR) * rng.uniform(0.5, 1.5, (bases, counts.shape[1]))
        excitations = rng.uniform(0.5, 1.5, (len(counts), len(bases))) * (counts.sum(axis=1) + FLOOR)[:, None]
        gain = np.full(len(counts), (counts.mean() + FLOOR) / (components.mean() + FLOOR) / 2)
        values = bases, excitations / bases.sum() / 2, np.ones(counts.shape[1]), gain
        return cls(*(value.astype(counts.dtype) for value in values))


class MixtureModel:
    """EM on (frames, bins) `counts`, given (count, bins) catalog `components`.

    `shortlist` is how many components each time keeps, or a fixed (frames, k) choice of them. `chain` replaces
    independent frame indexes, `gamma_gain` ties neighbouring gains, and `fixed_bases` leaves U as it was given.
    """

    def __init__(
        self,
        counts: np.ndarray,
        components: np.ndarray,
        parameters: Parameters,
        *,
        shortlist: int | np.ndarray = SHORTLIST,
        chain: FrameChain | None = None,
        gamma_gain: bool = False,
        fixed_bases: bool = False,
    ) -> None:
        self.counts, self.components, self.parameters = counts, components, parameters
        self.chain, self.gamma_gain, self.fixed_bases = chain, gamma_gain, fixed_bases
        self._runs = [slice(start, start + _RUN_FRAMES) for start in range(0, len(counts), _RUN_FRAMES)]
        self._searches = not isinstance(shortlist, np.ndarray) and shortlist < len(components)
        if not isinstance(shortlist, np.ndarray):
            shortlist = np.tile(np.arange(min(shortlist, len(components))), (len(counts), 1))
        self.shortlist = shortlist
        self.posterior = np.zeros(shortlist.shape, counts.dtype)
        self.mean_component = np.tile(components.mean(axis=0), (len(counts), 1))

    @property
    def speech(self) -> np.ndarray:
        """Eq. 12."""
        return self.parameters.excitations @ self.parameters.bases + FLOOR

    @property
    def music(self) -> np.ndarray:
        """Eq. 13."""
        return self.mean_component * self.parameters.filter * self.parameters.gain[:, None]

    @property
    def best(self) -> np.ndarray:
        """The most probable component at each time."""
        return self.shortlist[np.arange(len(self.shortlist)), self.posterior.argmax(axis=1)]

    def fit(self, iterations: int = ITERATIONS) -> list[float]:
        """Return the log-likelihood, less its constant, before each iteration and after the last."""
        likelihoods = []
        for iteration in range(iterations + 1):
            speech = self.speech
            if self._searches and (iteration < 4 or iteration % 4 == 0):
                self._refresh(speech)
            likelihoods.append(self._infer(speech))
            if iteration < iterations:
                self._maximise(speech)
        return likelihoods

    def _intensities(self, speech: np.ndarray, shortlist: np.ndarray, run: slice) -> np.ndarray:
        intensities = self.components[shortlist[run]]
        intensities *= (self.parameters.filter * self.parameters.gain[run, None])[:, None]
        intensities += speech[run, None]
        return intensities

    def _scores(self, speech: np.ndarray, shortlist: np.ndarray) -> np.ndarray:
        scores = np.empty(shortlist.shape)
        for run in self._runs:
            intensities = self._intensities(speech, shortlist, run)
            scores[run] = -intensities.sum(axis=2)
            scores[run] += (np.log(intensities, out=intensities) @ self.counts[run, :, None])[..., 0]
        return scores

    def _posterior(self, shortlist: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, float]:
        if self.chain:
            return self.chain.smooth(shortlist, scores)
        evidence = np.logaddexp.reduce(scores, axis=1, keepdims=True)
        return np.exp(scores - evidence), float(np.sum(evidence - np.log(len(self.components))))

    def _infer(self, speech: np.ndarray) -> float:
        posterior, likelihood = self._posterior(self.shortlist, self._scores(speech, self.shortlist))
        self.posterior = np.where(posterior > FLOOR, posterior, 0).astype(self.counts.dtype)
        for run in self._runs:
            self.mean_component[run] = (self.posterior[run, None] @ self.components[self.shortlist[run]])[:, 0]
        return likelihood

    def _refresh(self, speech: np.ndarray) -> None:
        """Rank every component by a quadratic expansion of the likelihood, then score the leaders exactly."""
        size = self.shortlist.shape[1]
        scale = self.parameters.filter * self.parameters.gain[:, None]
        weights = scale / (speech + self.music)
        linear, quadratic, squares = weights * (self.counts - speech), weights * scale / 2, self.components**2
        leaders = np.empty_like(self.shortlist)
        for run in self._runs:
            misfit = quadratic[run] @ squares.T - linear[run] @ self.components.T
            leaders[run] = np.argpartition(misfit, size - 1, axis=1)[:, :size]
        pool = np.hstack([self.shortlist, leaders, *self._continuations()])
        pool.sort(axis=1)
        scores = self._scores(speech, pool)
        scores[:, 1:][pool[:, 1:] == pool[:, :-1]] = -np.inf
        merit = np.where(np.isfinite(scores), self._posterior(pool, scores)[0], -1) if self.chain else scores
        self.shortlist = np.take_along_axis(pool, np.argsort(-merit, axis=1, kind="stable")[:, :size], axis=1)

    def _continuations(self) -> list[np.ndarray]:
        """What the chain expects at each time, from the best components a little earlier and later."""
        if not self.chain:
            return []
        onward = backward = self.best
        columns = []
        for distance in range(1, 17):
            onward, backward = self.chain.following[np.roll(onward, 1)], self.chain.preceding[np.roll(backward, -1)]
            if distance in (1, 4, 16):
                columns += [onward[:, None], backward[:, None]]
        return columns

    def _maximise(self, speech: np.ndarray) -> None:
        """Eqs. 5, 7, 8 and 9 in turn, each denominator from the newest values."""
        old, ratio = self.parameters, np.empty_like(speech)
        for run in self._runs:
            intensities = self._intensities(speech, self.shortlist, run)
            ratio[run] = (self.posterior[run, None] @ np.reciprocal(intensities, out=intensities))[:, 0]
        ratio *= self.counts
        music = np.maximum(self.counts - speech * ratio, 0)
        bases = old.bases
        if not self.fixed_bases:
            bases = _quotient(old.bases * (old.excitations.T @ ratio), old.excitations.sum(axis=0)[:, None])
        excitations = _quotient(old.excitations * (ratio @ old.bases.T), bases.sum(axis=1))
        heard, expected = music.sum(axis=1), self.mean_component @ old.filter
        gain = _chained_gain(old.gain, heard, expected) if self.gamma_gain else _quotient(heard, expected)
        shape = _quotient(music.sum(axis=0), gain @ self.mean_component)
        self.parameters = Parameters(bases, excitations, shape, gain)


def _quotient(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.maximum(numerator / (denominator + FLOOR), FLOOR)


def gain_log_prior(gain: np.ndarray) -> float:
    """The gamma chain's density of log v, its links integrated out, less a constant."""
    gain = gain.astype(np.float64)
    return float(GAMMA_SHAPE * np.sum(np.log(gain[1:] * gain[:-1] / (gain[1:] + gain[:-1]) ** 2)))


def _chained_gain(gain: np.ndarray, heard: np.ndarray, expected: np.ndarray, sweeps: int = 10) -> np.ndarray:
    """Eq. 8 when z[t] ~ Gamma(a, a v[t - 1]) and v[t] ~ Gamma(a, a z[t]), by EM over the links z."""
    both_sides = np.full(2, GAMMA_SHAPE, gain.dtype)
    heard = heard + np.convolve(np.ones_like(gain[1:]), both_sides)
    for _ in range(sweeps):
        gain = _quotient(heard, expected + np.convolve(2 / (gain[1:] + gain[:-1]), both_sides))
    return gain
