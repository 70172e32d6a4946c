"""Running shards through a Kaldi launcher: `$cmd JOB=1:N LOG COMMAND`."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nmffront.corpus.run_options import RunOptions
from nmffront.errors import ParameterError


def launch(options: RunOptions, state: Path, log_dir: Path, log_name: str) -> None:
    """Wait for all jobs. Their manifests, not the launcher's status, say which of them finished.

    Launchers paste their arguments into a shell and replace JOB anywhere, so the real command goes in a script.
    """
    subcommand, *arguments = options.arguments
    program = shlex.join([sys.executable, "-P", "-m", "nmffront", subcommand])
    script = (
        f'cd {shlex.quote(os.getcwd())} || exit\nexec {program} --job "$1/{options.jobs}" {shlex.join(arguments)}\n'
    )
    (state / "job.sh").write_bytes(os.fsencode(script))
    log_dir.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        plain_state, plain_logs = (stack.enter_context(_plainly_named(folder)) for folder in (state, log_dir))
        log = f"{plain_logs}/{_UNSAFE.sub('_', log_name)}.JOB.log"
        try:
            command = [*shlex.split(options.cmd or ""), f"JOB=1:{options.jobs}", log]
            subprocess.run([*command, "bash", f"{plain_state}/job.sh", "JOB"], stdin=subprocess.DEVNULL, check=False)
        except (OSError, ValueError) as error:
            raise ParameterError(
                f"cannot run --cmd {options.cmd!r}: {error}; give the launcher's path, as in utils/run.pl, "
                "or leave --cmd out to run on this machine"
            ) from None


_UNSAFE = re.compile(r"[^A-Za-z0-9_./-]|JOB|^-")


@contextmanager
def _plainly_named(folder: Path) -> Iterator[str]:
    """The folder's path, or a link to it if a launcher would misread that."""
    if not _UNSAFE.search(str(folder)):
        yield str(folder)
        return
    link = Path(f".nmffront-{os.urandom(8).hex()}")
    link.symlink_to(folder.absolute())
    try:
        yield str(link)
    finally:
        link.unlink()
