import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmffront import NmffrontError, Stft
from nmffront.dsp.bands import BANDS, bands_at, power_of


@settings(derandomize=True, deadline=None)
@given(st.integers(4, 300), st.floats(0.1, 0.5), st.sampled_from(["hann", "hamming"]), st.integers(1, 2000))
def test_synthesis_undoes_analysis(size, hop_share, window, length):
    stft = Stft(size, max(1, int(size * hop_share)), window)
    samples = np.random.default_rng(length).uniform(-1, 1, length).astype(np.float32)
    np.testing.assert_allclose(stft.synthesise(stft.analyse(samples), length), samples, atol=1e-5)


@pytest.mark.parametrize("arguments", [(8, 0), (8, 8), (8, 2, "boxcar")])
def test_settings_that_cannot_be_undone_are_refused(arguments):
    with pytest.raises(NmffrontError):
        Stft(*arguments)


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
def test_a_tone_falls_in_the_same_band_at_every_rate(rate):
    def loudest_band(rate):
        bands = bands_at(rate)
        tone = np.sin(2 * np.pi * 2500 * np.arange(rate) / rate)
        return bands.pool(power_of(bands.stft.analyse(tone))).sum(axis=0).argmax()

    assert loudest_band(rate) == loudest_band(16000)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_a_flat_mask_only_scales(rate):
    bands, samples = bands_at(rate), np.random.default_rng(0).uniform(-1, 1, 5000).astype(np.float32)
    spectrum = bands.stft.analyse(samples)
    mask = np.full((len(spectrum), BANDS), 0.5, np.float32)
    np.testing.assert_allclose(bands.apply(mask, spectrum, len(samples)), samples / 2, atol=1e-5)
