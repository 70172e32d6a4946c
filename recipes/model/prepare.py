"""Lay out the bundled model's training and validation data, so that the two share no speaker and no stretch of music.

usage: prepare.py DATA GAMES OUT, where GAMES holds the unpacked Debian packages.
"""

import sys
from pathlib import Path

import soundfile

from nmffront.dsp.waveform import resample
from nmffront.kaldi.tables import read_table, write_table

RATE = 16000
VALIDATION_SPEAKERS = {"1221", "1995", "4077", "8224"}
VALIDATION_UTTERANCES = 16
# Name: seconds to skip. Only the first minute of a familiar track, in music/train, is trained on.
VALIDATION_TRACKS = {
    "unknown": dict.fromkeys(
        ["track14", "hr3-desert", "music003", "Aberrations", "egypt", "heroes_rite", "ingame_08", "ridealong"], 15
    ),
    "familiar": dict.fromkeys(
        ["hacienda", "xeon6", "demonhill", "kart_grand_prix", "By-Product", "breaking_the_chains", "loyalists"], 62
    ),
}


def copy_utterances(source: Path, target: Path, utterances: list[str]) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for name in ("wav.scp", "utt2spk", "text"):
        if (source / name).exists():
            table = read_table(source / name)
            values = {key: source / table[key] if name == "wav.scp" else table[key] for key in utterances}
            write_table(target / name, values)


def split_speech(data: Path, out: Path) -> None:
    voices = data / "speech/train_voices"
    copy_utterances(voices, out / "voices", list(read_table(voices / "wav.scp")))
    parts: dict[str, list[str]] = {"train": [], "validation": [], "enrol": []}
    for speaker, row in read_table(data / "speech/train/spk2utt").items():
        utterances = row.split()
        if speaker in VALIDATION_SPEAKERS:
            parts["validation"] += utterances[:VALIDATION_UTTERANCES]
            parts["enrol"] += utterances[VALIDATION_UTTERANCES:]
        else:
            parts["train"] += utterances
    for name, utterances in parts.items():
        copy_utterances(data / "speech/train", out / name, utterances)


def split_music(data: Path, games: Path, out: Path) -> None:
    for folder in ("train", *VALIDATION_TRACKS):
        (out / folder).mkdir(parents=True, exist_ok=True)
    for package, path in read_rows(data / "music/more_training.tsv")[1:]:
        track = games / path
        kind = next((kind for kind, names in VALIDATION_TRACKS.items() if track.stem in names), None)
        if kind is None:
            link = out / "train" / f"{package}_{track.name}"
            link.unlink(missing_ok=True)
            link.symlink_to(track)
            continue
        audio, rate = soundfile.read(track, always_2d=True)
        minute = audio[VALIDATION_TRACKS[kind][track.stem] * rate :][: 60 * rate].mean(axis=1)
        soundfile.write(out / kind / f"{track.stem}.wav", 0.7 * resample(minute, rate, RATE), RATE)


def read_rows(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text().splitlines()]


if __name__ == "__main__":
    data, games, out = (Path(argument).resolve() for argument in sys.argv[1:])
    split_speech(data, out / "speech")
    split_music(data, games, out / "music")
