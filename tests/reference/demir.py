"""Demir et al.'s equations as printed, in their symbols and axis order: bins u, times t, bases i, catalog frames j."""

import numpy as np
from scipy.signal import ShortTimeFFT, get_window

TINY = 1e-12


def sample(U, V, C, f, v, r, rng):
    """Eqs. 1 to 3: the speech and the music, given the frame indexes r."""
    return rng.poisson(U @ V), rng.poisson(C[:, r] * np.outer(f, v))


def e_step(x, U, V, C, f, v):
    """R, the hidden sources' expectations under it, and the log-likelihood less its constant. The prior is uniform.

    <s_uit> is U_ui V_it times the second result, and <m_ut> is the third.
    """
    UV, Cf = U @ V + TINY, C * f[:, None]
    R, s, m, likelihood = np.empty((C.shape[1], len(v)), x.dtype), np.empty_like(x), np.empty_like(x), 0.0
    for t in range(len(v)):
        intensity = UV[:, t, None] + Cf * v[t]
        log_joint = (x[:, t] @ np.log(intensity) - intensity.sum(axis=0)).astype(float) - np.log(C.shape[1])
        evidence = np.logaddexp.reduce(log_joint)
        weights = np.exp(log_joint - evidence)
        R[:, t] = weights * (weights > TINY)  # denormal numbers would make this unfairly slow
        share = x[:, t, None] / intensity
        s[:, t], m[:, t] = share @ R[:, t], (share * Cf) @ R[:, t] * v[t]
        likelihood += evidence
    return R, s, m, likelihood


def fit(x, U, V, C, f, v, iterations):
    """The parameters after EM, their R, and the likelihood at each step."""
    R, s, m, likelihood = e_step(x, U, V, C, f, v)
    likelihoods = [likelihood]
    for _ in range(iterations):
        over_t, over_u = U * (s @ V.T), V * (U.T @ s)
        U = np.maximum(over_t / V.sum(axis=1), TINY)  # Eq. 5
        V = np.maximum(over_u / U.sum(axis=0)[:, None], TINY)  # Eq. 7
        v = np.maximum(m.sum(axis=0) / (f @ C @ R), TINY)  # Eq. 8
        f = np.maximum(m.sum(axis=1) / (C @ R @ v), TINY)  # Eq. 9
        R, s, m, likelihood = e_step(x, U, V, C, f, v)
        likelihoods.append(likelihood)
    return U, V, f, v, R, likelihoods


def expectation(U, V, C, f, v, R):
    """Eqs. 12 and 13."""
    return U @ V, (C @ R) * np.outer(f, v)


def posterior(x, S, M):
    """Eqs. 14 and 15."""
    return x * S / (S + M), x * M / (S + M)


def separate(samples, jingle, start, iterations=30, reconstruction="posterior"):
    """The speech, on 1024-point frames every 512. `start` gives the first parameters, which the paper leaves open."""
    transform = ShortTimeFFT(get_window("hann", 1024), 512, 16000)
    spectrum = transform.stft(samples).astype(np.complex64)
    count = -(-len(jingle) // 512)
    C = np.abs(transform.stft(np.resize(jingle, 512 * count + 512), 1, count + 1)).astype(np.float32)
    level = np.abs(spectrum).mean()
    x, C = np.abs(spectrum) / level, C / C.mean()
    first = start(x.T, C.T, 30)
    U, V, f, v, R, _ = fit(x, first.bases.T, first.excitations.T, C, first.filter, first.gain, iterations)
    S, M = expectation(U, V, C, f, v, R)
    S = S if reconstruction == "expectation" else posterior(x, S, M)[0]
    return transform.istft(level * S * np.exp(1j * np.angle(spectrum)), k1=len(samples))


def gamma_chain_log_prior(v, a):
    """Of log v, less a constant, when z_t ~ Gamma(a, a v_t-1) and v_t ~ Gamma(a, a z_t), with z integrated out."""
    return a * np.sum(np.log(v[1:] * v[:-1] / (v[1:] + v[:-1]) ** 2))
