import re
import subprocess

import numpy as np
import pytest
from scipy.linalg import convolution_matrix

from nmffront.errors import ParameterError
from nmffront.evaluation.metrics import improvement_probability, si_sdr, smr_and_sar, word_errors

SPEECH, MUSIC, ARTIFACT = np.random.default_rng(0).normal(0, 0.05, (3, 3000))


def decibels(signal, error):
    return 10 * np.log10((signal @ signal) / (error @ error))


@pytest.mark.parametrize("music_gain", [0.1, 3])
def test_smr_and_sar_are_bss_eval_projections_even_where_music_is_louder(music_gain):
    estimate = np.convolve(SPEECH, [0.8, 0.3])[:-1] + music_gain * MUSIC + 0.2 * ARTIFACT
    padded = np.pad(estimate, (0, 511))

    def project(*sources):
        shifts = np.hstack([convolution_matrix(source, 512) for source in sources])
        return shifts @ np.linalg.solve(shifts.T @ shifts, shifts.T @ padded)

    target, both = project(SPEECH), project(SPEECH, MUSIC)
    expected = decibels(target, both - target), decibels(both, padded - both)
    assert smr_and_sar(estimate, SPEECH, MUSIC) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("scale", [1, -3, 1e-9])
def test_si_sdr_follows_its_definition_at_any_scale(scale):
    estimate = SPEECH + 0.5 * MUSIC
    target = SPEECH * (estimate @ SPEECH) / (SPEECH @ SPEECH)
    assert si_sdr(scale * estimate, SPEECH) == pytest.approx(decibels(target, estimate - target), abs=1e-3)


def test_perfect_and_silent_estimates_are_finite():
    assert si_sdr(SPEECH, SPEECH) == pytest.approx(60)
    assert si_sdr(0 * SPEECH, SPEECH) == -60
    assert smr_and_sar(SPEECH, SPEECH, np.sin(np.arange(3000.0))) == pytest.approx((60, 60))
    assert smr_and_sar(0 * SPEECH, SPEECH, MUSIC) == (-60, -60)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: si_sdr(SPEECH[1:], SPEECH), "2999 samples"),
        (lambda: si_sdr(SPEECH, 0 * SPEECH), "silent"),
        (lambda: smr_and_sar(SPEECH[:99], SPEECH[:99], MUSIC[:99]), "at least 1024"),
        (lambda: word_errors(["a b"], ["a b"]), "list of words"),
        (lambda: word_errors([["a"]], []), "one hypothesis"),
        (lambda: word_errors([[]], [["a"]]), "no words"),
    ],
)
def test_meaningless_comparisons_are_refused(call, cause):
    with pytest.raises(ParameterError, match=cause):
        call()


def test_wer_and_its_interval_agree_with_kaldi(need, tmp_path):
    need("compute-wer", "compute-wer-bootci")
    rng = np.random.default_rng(1)
    references = [[f"w{word}" for word in rng.integers(9, size=rng.integers(1, 12))] for _ in range(80)]
    heard = [[word for word in words if rng.random() > 0.2] + ["w0"] * rng.integers(2) for words in references]
    for name, lines in (("ref", references), ("hyp", heard)):
        (tmp_path / name).write_text("".join(f"u{n:02} {' '.join(words)}\n" for n, words in enumerate(lines)))

    def kaldi(program, pattern):
        output = subprocess.check_output([program, "ark:ref", "ark:hyp"], cwd=tmp_path, text=True)
        return [float(number) for number in re.search(pattern, output).groups()]

    errors = word_errors(references, heard)
    assert [errors.wer] == pytest.approx(kaldi("compute-wer", r"%WER (\S+)"), abs=0.01)
    low, high = kaldi("compute-wer-bootci", r"\[ (\S+), (\S+) ]")
    assert errors.interval == pytest.approx((high - low) / 2, rel=0.05)
    assert improvement_probability(references, references, heard) == 1
    assert improvement_probability(references, heard, references) == 0
