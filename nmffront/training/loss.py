"""How far masked audio is from clean speech, as a recogniser sees it."""

import numpy as np
import torch
from torch import Tensor, nn

from nmffront.dsp.bands import CENTRES_HZ

_MEL_FILTERS = 28
_CEPSTRA = 14
_MEL_FLOOR = 3e-4  # of the speech's mean mel energy: detail below it does not reach a recogniser


def _mel_filters() -> np.ndarray:
    """(BANDS, filters), with pre-emphasis."""
    mel = np.log1p(CENTRES_HZ / 700)
    edges = np.linspace(np.log1p(70 / 700), np.log1p(7600 / 700), _MEL_FILTERS + 2)
    triangles = np.maximum(0, 1 - np.abs(mel[:, None] - edges[1:-1]) / (edges[1] - edges[0]))
    emphasis = np.abs(1 - 0.97 * np.exp(2j * np.pi * CENTRES_HZ / 16000)) ** 2
    return (triangles / triangles.sum(axis=0) ** 0.5) * emphasis[:, None] ** 0.75


def _cepstral_transform() -> np.ndarray:
    """(filters, cepstra), liftered so that each cepstrum varies about equally in speech."""
    order = np.arange(_CEPSTRA)
    cosines = np.cos(np.pi * (np.arange(_MEL_FILTERS)[:, None] + 0.5) * order / _MEL_FILTERS)
    return cosines * (2 / _MEL_FILTERS) ** 0.5 * np.minimum(1, 0.12 + 0.11 * order)


def _size(error: Tensor) -> Tensor:
    """Mean length of each frame's error vector: one hopeless frame does not outweigh the rest."""
    return (error.square().mean(dim=-1) + 1e-3).sqrt().mean()


class RecognitionLoss(nn.Module):
    """Errors in log mel energies, cepstra, their deltas, and compressed band magnitudes."""

    mel: Tensor
    cepstra: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mel", torch.tensor(_mel_filters(), dtype=torch.float32))
        self.register_buffer("cepstra", torch.tensor(_cepstral_transform(), dtype=torch.float32))

    def forward(self, logits: Tensor, mixture: Tensor, speech: Tensor) -> Tensor:
        """All (batch, frames, BANDS); the powers are relative to the speech's mean."""
        estimate = torch.sigmoid(logits).square() * mixture
        target = speech @ self.mel
        floor = _MEL_FLOOR * target.mean(dim=(1, 2), keepdim=True) + 1e-9
        mel_error = torch.log((estimate @ self.mel + floor) / (target + floor))
        cepstral_error = mel_error @ self.cepstra
        delta_error = cepstral_error[:, 2:] - cepstral_error[:, :-2]
        band_error = torch.exp(0.2 * torch.log(estimate + 1e-6)) - torch.exp(0.2 * torch.log(speech + 1e-6))
        return 0.5 * _size(mel_error) + _size(cepstral_error) + 0.7 * _size(delta_error) + 4 * _size(band_error)
