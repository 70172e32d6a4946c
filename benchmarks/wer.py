"""Word error rate and CPU time of nmffront beside unprocessed audio and a peer.

    python benchmarks/wer.py WORK SET... [--system NAME=OPTIONS]... [--peer SCRIPT] [--recogniser NAME]

Each SET is a data directory of 16 kHz files with `text` and `spk2utt`. OPTIONS are those of `nmffront enhance`.
The peer is run as `python SCRIPT SET OUT`, writes a data directory, and prints its CPU seconds per audio second.
What a recogniser heard is kept in WORK under the audio's hash, so only audio that has changed is decoded again.
"""

import argparse
import hashlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from measure import audio_by_speaker, audio_seconds, cpu_seconds, print_table, recognise, transcripts

# isort: split
from nmffront import read_audio
from nmffront.evaluation.metrics import improvement_probability, word_errors

SPHINX = "pocketsphinx"


@cache
def neural_recogniser(name: str) -> Any:
    from transformers import pipeline

    return pipeline("automatic-speech-recognition", name, device="cpu")


def recognise_neurally(name: str, path: str) -> list[str]:
    samples, rate = read_audio(path)
    # Greedy search, with a cap that stops a looping decoder at about twice the fastest speech.
    search = {"language": "en", "num_beams": 1, "max_new_tokens": 10 + 8 * len(samples) // rate}
    options = {"generate_kwargs": search} if "whisper" in name else {}
    return re.findall(
        r"[\w']+", neural_recogniser(name)({"raw": samples, "sampling_rate": rate}, **options)["text"].upper()
    )


def hypotheses(recogniser: str, data: Path, enhanced: Path, work: Path) -> list[list[str]]:
    paths = [path for group in audio_by_speaker(data, enhanced) for path in group]
    digest = hashlib.sha256(recogniser.encode())
    for path in paths:
        digest.update(read_audio(path)[0].tobytes())
    kept = work / f"{digest.hexdigest()}.json"
    if not kept.exists():
        heard = (
            recognise(data, enhanced) if recogniser == SPHINX else [recognise_neurally(recogniser, p) for p in paths]
        )
        kept.write_text(json.dumps(heard))
    return json.loads(kept.read_text())


def run_systems(data: Path, arguments: argparse.Namespace) -> Iterator[tuple[str, Path, float | None]]:
    """Each system's name, output and CPU seconds per audio second."""
    if not arguments.skip_unprocessed:
        yield "unprocessed", data, None
    folder = arguments.work / data.name
    if arguments.peer and arguments.keep_peer and (folder / "peer/wav.scp").exists():
        yield "peer", folder / "peer", None
    elif arguments.peer:
        yield (
            "peer",
            folder / "peer",
            float(subprocess.check_output([sys.executable, arguments.peer, data, folder / "peer"])),
        )
    for number, system in enumerate(arguments.system or ["default="]):
        name, _, options = system.partition("=")
        output = folder / f"system{number}"
        shutil.rmtree(output, ignore_errors=True)  # or the run would resume, and cost nothing
        yield (
            name,
            output,
            cpu_seconds(["nmffront", "enhance", *shlex.split(options), data, output]) / audio_seconds(data),
        )


def measure_set(data: Path, arguments: argparse.Namespace) -> Iterator[list[str]]:
    references, earlier = transcripts(data), {}
    for name, output, cost in list(run_systems(data, arguments)):
        heard = hypotheses(arguments.recogniser, data, output, arguments.work)
        errors = word_errors(references, heard)
        odds = (
            f"{rival} {improvement_probability(references, heard, theirs):.3f}" for rival, theirs in earlier.items()
        )
        yield [
            data.name,
            name,
            f"{errors.wer:.1f} ± {errors.interval:.1f}",
            f"{cost:.4f}" if cost else "",
            ", ".join(odds),
        ]
        earlier[name] = heard


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--system", action="append", metavar="NAME=OPTIONS")
    parser.add_argument("--peer", type=Path, metavar="SCRIPT")
    parser.add_argument("--keep-peer", action="store_true", help="reuse the peer's output in WORK, and give it no time")
    parser.add_argument("--skip-unprocessed", action="store_true", help="noisy audio is the slowest to decode")
    parser.add_argument("--recogniser", default=SPHINX, help="or a Hugging Face model; that needs transformers")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    print_table(
        ["Set", "System", "WER", "CPU s per audio s", "Share of paired draws with fewer errors than"],
        (row for data in arguments.sets for row in measure_set(data, arguments)),
    )


if __name__ == "__main__":
    main()
