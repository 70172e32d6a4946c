"""Shell commands as inputs and outputs, with the failures that Kaldi overlooks made into errors."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, cast

from nmffront.errors import NmffrontError
from nmffront.kaldi.tables import decode

# 128 + SIGPIPE, and the -EPIPE that ffmpeg returns instead of dying of the signal.
_SIGPIPE, _FFMPEG_EPIPE = 141, 224
_QUOTED_BYTES = 400


@contextmanager
def reading_from(command: str, error: type[NmffrontError]) -> Iterator[BinaryIO]:
    """The command's output, to be read to its end. Raises `error` if any stage of it failed."""
    # Files, unlike pipes, take any amount of stderr without anyone reading it.
    with tempfile.TemporaryFile() as stderr, tempfile.TemporaryFile() as stages:
        script = f"trap 'echo ${{PIPESTATUS[@]}} >&{stages.fileno()}' EXIT; {command}"
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
        with _shell(script, pass_fds=[stages.fileno()], **pipes) as process:
            yield cast(BinaryIO, process.stdout)
        if process.returncode:
            said = _tail(stderr, 16 * _QUOTED_BYTES)
            if not _only_lost_its_reader(process.returncode, _tail(stages, _QUOTED_BYTES).split(), said):
                quote = " ".join(said.split())[-_QUOTED_BYTES:] or "nothing on stderr"
                raise error(f"the command failed with {_describe(process.returncode)}: {quote}")


@contextmanager
def writing_to(command: str) -> Iterator[BinaryIO]:
    """The command's input. Its failure, or its leaving early, is an error."""
    complete = False
    with suppress(BrokenPipeError), _shell(command, stdin=subprocess.PIPE) as process:
        stdin = cast(BinaryIO, process.stdin)
        with suppress(BrokenPipeError), stdin:
            yield stdin
            stdin.flush()
            complete = True
    if process.returncode or not complete:
        ending = "failed" if process.returncode else "stopped reading early"
        raise NmffrontError(f"the output command `{command.strip()}` {ending}, with {_describe(process.returncode)}")


@contextmanager
def _shell(script: str, **options) -> Iterator[subprocess.Popen[bytes]]:  # type: ignore[no-untyped-def]
    with subprocess.Popen(["bash", "-o", "pipefail", "-c", script], **options) as process:
        try:
            yield process
        except BaseException:
            process.kill()
            raise


def _only_lost_its_reader(status: int, stages: list[str], stderr: str) -> bool:
    """As when `sox ... trim` has all it wants, and leaves."""
    last_stage_succeeded = stages[-1:] == ["0"]
    return status == _SIGPIPE or (last_stage_succeeded and (status == _FFMPEG_EPIPE or "Broken pipe" in stderr))


def _describe(status: int) -> str:
    return f"signal {-status}" if status < 0 else f"exit status {status}"


def _tail(file: BinaryIO, count: int) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - count, 0))
    return decode(file.read())
