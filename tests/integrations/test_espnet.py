"""ESPnet's readers need none of its heavy dependencies: `pip install --no-deps espnet typeguard` is enough."""

import numpy as np
import pytest

from tests.corpora import RATE, enhance, make_data_dir, noise, write_tables

sound_scp = pytest.importorskip("espnet2.fileio.sound_scp")


def test_espnet_reads_a_directory_made_from_pipes_and_segments(tmp_path):
    data = make_data_dir(tmp_path / "data", 2, u0="cat {} |")
    segments = {"a": "u0 0.05 0.2", "b/é": "u1 0 -1"}
    write_tables(data, segments=segments, utt2spk=dict.fromkeys(segments, "s"))
    assert enhance(data, tmp_path / "my output").exit_code == 0

    reader = sound_scp.SoundScpReader(tmp_path / "my output" / "wav.scp", dtype="int16")
    assert list(reader.keys()) == list(segments)
    for key, expected in zip(segments, [noise(4000, 0)[800:3200], noise(4500, 1)], strict=True):
        rate, samples = reader[key]
        assert rate == RATE
        assert np.array_equal(samples, expected)
