"""What a command supplies to the engine: the work on one utterance, and the assembly of the results."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from nmffront.corpus.guard import check_named_outputs
from nmffront.corpus.speech import Speech
from nmffront.corpus.utterances import Utterance
from nmffront.files import STATE_FOLDER
from nmffront.kaldi.archives import write_archive
from nmffront.kaldi.specifiers import WriteSpecifier
from nmffront.kaldi.streams import output_path


@dataclass(frozen=True, slots=True)
class Result:
    """What `render` returned for an utterance, and `blocks()` to read what it wrote."""

    id: str
    speaker: str | None
    notes: dict[str, float]
    blocks: Callable[[], Iterator[bytes]]


class Target(ABC):
    state: Path | None = None
    """A folder of this output's own, for locks and finished work. None for a stream, which cannot resume."""
    keeps_state = False
    """Whether that folder outlives a run in which nothing failed."""
    settings = ""
    """Every option that changes what `render` writes."""
    failures_file: Path | None = None
    log_dir: Path | None = None
    log_name: str | None = None
    """The jobs of `--cmd` log to `log_dir/log_name.JOB.log`; the name defaults to the command's."""

    @abstractmethod
    def render(self, utterance: Utterance, speech: Speech, out: BinaryIO) -> dict[str, float]:
        """Write one utterance's bytes with `out.write`, and return notes on it. Runs in a forked worker.

        Raise SkippedError or AudioError to leave the utterance out. A true "clipped" note is counted.
        """

    @abstractmethod
    def assemble(self, results: Iterator[Result]) -> None:
        """Make the output from the utterances that were done, which come in the source's order as they finish."""

    def settings_for(self, utterance: Utterance) -> str:
        """Whatever else changes this utterance's bytes, such as its warp factor."""
        return ""

    def file_for(self, utterance: Utterance) -> Path | None:
        """The utterance's own output file, if it has one."""
        return None

    def inputs(self) -> list[Path]:
        """Files read besides the source and the method's."""
        return []

    def outputs(self) -> list[Path]:
        """Files that `begin` or `assemble` may write or remove."""
        return []

    def check(self) -> None:  # noqa: B027
        """Refuse, before anything is written."""

    def begin(self) -> None:  # noqa: B027
        """Withdraw what would make the output look complete. Each shard calls it, under the lock."""

    def make_way(self, path: Path) -> None:  # noqa: B027
        """Clear the way for a `file_for` that will not be reused."""


class ArchiveTarget(Target):
    """Writes to a wspecifier. `render` writes the object alone, without its id."""

    def __init__(self, wspecifier: str, settings: str = "") -> None:
        self.specifier = WriteSpecifier.parse(wspecifier)
        self.settings = f"{settings} text={self.specifier.text}"
        if ark := output_path(self.specifier.ark):
            real = Path(os.path.realpath(ark))
            self.state = real.with_name(f".{real.name}{STATE_FOLDER}")
            self.failures_file = ark.with_name(f"{ark.name}.failures.tsv")
            self.log_dir, self.log_name = ark.parent / "log", ark.name

    def outputs(self) -> list[Path]:
        return [path for name in (self.specifier.ark, self.specifier.scp) if name and (path := output_path(name))]

    def check(self) -> None:
        check_named_outputs(self.outputs())

    def assemble(self, results: Iterator[Result]) -> None:
        write_archive(self.specifier, ((result.id, result.blocks()) for result in results))
