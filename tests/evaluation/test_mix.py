import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmffront.errors import ParameterError
from nmffront.evaluation.mix import draw_offset, excerpt, mix


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 3000), st.integers(1, 3000), st.floats(-60, 60), st.floats(1e-4, 1), st.integers(0, 5000))
def test_ratio_is_exact_and_nothing_clips(length, music_length, ratio, level, offset):
    rng = np.random.default_rng(length)
    mixture = mix(level * rng.uniform(-1, 1, length), rng.uniform(-1, 1, music_length), ratio, offset=offset)
    assert 20 * np.log10(np.linalg.norm(mixture.speech) / np.linalg.norm(mixture.music)) == pytest.approx(
        ratio, abs=1e-3
    )
    assert np.array_equal(mixture.samples, mixture.speech + mixture.music)
    assert np.abs([mixture.samples, mixture.speech, mixture.music]).max() < 0.951


def test_quiet_speech_keeps_its_samples():
    speech = np.array([100, -200, 300], np.int16)
    assert np.array_equal(mix(speech, [0.9, 0.1], 0).speech * 32768, speech)


@pytest.mark.parametrize(
    ("speech", "music", "ratio", "cause"),
    [
        ([0.0], [0.1], 0, "speech is silent"),
        ([0.1], [0.0], 0, "music is silent"),
        ([0.1], [], 0, "music is silent"),
        ([0.1], [0.1], np.nan, "ratio"),
        ([0.1], [0.1], 1000, "ratio"),
    ],
)
def test_impossible_mixtures_are_refused(speech, music, ratio, cause):
    with pytest.raises(ParameterError, match=cause):
        mix(speech, music, ratio)


def test_offsets_keep_to_the_step_and_avoid_the_loop_point():
    rng = np.random.default_rng(0)
    assert {draw_offset(np.ones(1000), 400, rng, step=300) for _ in range(50)} == {0, 300, 600}
    assert {draw_offset(np.ones(1000), 4000, rng, step=300) for _ in range(50)} == {0, 300, 600, 900}


def test_offsets_avoid_digital_silence():
    track, rng = np.r_[np.zeros(5000), np.ones(10), np.zeros(5000)], np.random.default_rng(0)
    assert all(excerpt(track, draw_offset(track, 100, rng), 100).any() for _ in range(20))
