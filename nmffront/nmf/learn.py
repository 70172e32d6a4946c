"""Templates learned by KL multiplicative updates (Demir et al., Eq. 10)."""

import numpy as np

FLOOR = 1e-12


def learn_templates(spectra: np.ndarray, count: int, updates: int = 100) -> np.ndarray:
    """Factorise (frames, bins) magnitudes into `count` templates that each sum to 1. The start is seeded."""
    rng = np.random.default_rng(0)
    templates = rng.uniform(0.5, 1.5, (count, spectra.shape[1])).astype(spectra.dtype)
    weights = rng.uniform(0.5, 1.5, (len(spectra), count)).astype(spectra.dtype)
    for _ in range(updates):
        weights *= (spectra / (weights @ templates)) @ templates.T / templates.sum(axis=1)
        np.maximum(weights, FLOOR, out=weights)
        templates *= weights.T @ (spectra / (weights @ templates)) / weights.sum(axis=0)[:, None]
        np.maximum(templates, FLOOR, out=templates)
    return templates / templates.sum(axis=1, keepdims=True)
