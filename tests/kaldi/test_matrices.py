import io
import subprocess

import kaldiio
import numpy as np
import pytest

from nmffront.kaldi import matrices


def through_kaldi(entry, *options):
    command = ["copy-feats", *options, "ark:-", "ark:-"]
    return subprocess.run(command, input=b"a " + entry, capture_output=True, check=True).stdout[2:]


def written(write, *arguments):
    file = io.BytesIO()
    write(file, *arguments)
    return file.getvalue()


def read(entry):
    return dict(kaldiio.load_ark(io.BytesIO(b"a " + entry)))["a"]


@pytest.fixture(params=[1, 8, 9, 300])
def matrix(request, need):
    need("copy-feats")
    values = np.random.default_rng(request.param).normal(0, 20, (request.param, 13)).astype(np.float32)
    values[:, 3] = -15.9
    return values


def test_binary_and_text_reach_kaldi_exactly(matrix):
    binary = written(matrices.write_binary, np.array_split(matrix, 3), *matrix.shape)
    assert np.array_equal(read(binary), matrix)
    assert through_kaldi(binary) == binary
    assert through_kaldi(written(matrices.write_text, np.array_split(matrix, 3), 13)) == binary


@pytest.mark.parametrize("scale", [1, 0])
def test_compression_is_kaldis(matrix, monkeypatch, scale):
    monkeypatch.setattr(matrices, "COMPRESSED_AT_ONCE", 1000)
    matrix *= scale
    theirs = through_kaldi(written(matrices.write_binary, [matrix], *matrix.shape), "--compress=true")
    ours = written(matrices.write_compressed, matrix)
    assert len(ours) == len(theirs)
    assert np.mean(abs(read(through_kaldi(ours)) - read(theirs)) > 0.01) < 0.002
