import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from nmffront import Dictionary
from nmffront.cli import main
from nmffront.dsp.waveform import resample

RATE = 16000


def run(*arguments):
    return CliRunner().invoke(main, ["dictionary", *arguments], catch_exceptions=False)


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch, voice, tune):
    monkeypatch.chdir(tmp_path)
    for folder in ("data", "music/world"):
        (tmp_path / folder).mkdir(parents=True)
    soundfile.write("talk.wav", voice, RATE)
    (tmp_path / "data/wav.scp").write_text("talk cat talk.wav |\n")
    (tmp_path / "data/segments").write_text("a1 talk 0.5 2.5\na2 talk 3 4\nb1 talk 4 7\n")
    (tmp_path / "data/utt2spk").write_text("a1 anna\na2 anna\nb1 bo\n")
    right_only = resample(tune[: 4 * RATE], RATE, 44100)[:, None] * [0, 1]
    soundfile.write("music/jazz_take 5.flac", right_only, 44100)
    soundfile.write("music/world/long.wav", tune, RATE)


def seconds(excerpts):
    return {label: round(len(audio) / RATE, 1) for label, audio in excerpts.items()}


def test_exemplars_are_labelled_by_speaker_and_genre(tune):
    assert run("--speech", "data", "--music", "music", "own.npz").exit_code == 0
    dictionary = Dictionary.load("own.npz")
    assert seconds(dictionary.speech) == {"anna": 3, "bo": 3}
    assert seconds(dictionary.music) == {"jazz": 4, "world": 30}
    assert np.corrcoef(dictionary.music["jazz"][:RATE], tune[:RATE])[0, 1] > 0.95


def test_music_alone_takes_the_bundled_speech_and_keeps_to_its_seconds():
    assert run("--music", "music", "--music-seconds", "8", "own.npz").exit_code == 0
    dictionary = Dictionary.load("own.npz")
    assert dictionary.speech.files == Dictionary.bundled().speech.files
    assert seconds(dictionary.music) == {"jazz": 4, "world": 4}


def test_an_unreadable_track_is_named_and_nothing_is_written(tmp_path):
    (tmp_path / "music/rock_broken.wav").write_bytes(b"RIFF and no more")
    result = run("--music", "music", "own.npz")
    assert (result.exit_code, "rock_broken.wav" in result.output) == (1, True)
    assert not (tmp_path / "own.npz").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["own.npz"], "give --speech, --music or both"),
        (["--music", "nowhere", "own.npz"], "nowhere"),
        (["--music", "music", "talk.wav"], "exists and is not a dictionary"),
        (["--music", "music", "--music-seconds", "nan", "own.npz"], "seconds to keep"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    result = run(*arguments)
    assert result.exit_code == 1
    assert message in result.output
