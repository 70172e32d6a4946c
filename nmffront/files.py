"""Writing a file so that it is either whole or absent, and knowing it again as ours."""

import errno
import itertools
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

STATE_FOLDER = ".nmffront"
INCOMPLETE = "INCOMPLETE.txt"

_STAMP = "user.nmffront"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and rename over it only if the block ends well."""
    partial = path.with_name(f"{_partial_prefix(path)}-{os.urandom(8).hex()}.partial")
    try:
        with partial.open("x+b") as file:
            yield file
        with suppress(AttributeError, OSError):
            os.setxattr(partial, _STAMP, _stamp(partial))
        partial.replace(path)
    except OSError as error:
        if error.filename == str(partial) or (error.errno in (errno.ENOSPC, errno.EDQUOT) and not error.filename):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        partial.unlink(missing_ok=True)


def is_foreign(path: Path) -> bool:
    """Whether `path` holds data that `replacing` did not write. False where the disk cannot tell."""
    try:
        return path.stat().st_size > 0 and os.getxattr(path, _STAMP) != _stamp(path)
    except AttributeError:
        return False
    except OSError as error:
        return error.errno == errno.ENODATA


def set_aside(path: Path, backup: Path) -> Path:
    """Move a file into the folder `backup`, over nothing that is there."""
    backup.mkdir(exist_ok=True)
    names = (backup / (f"{path.name}.{copy}" if copy else path.name) for copy in itertools.count())
    return path.rename(next(name for name in names if not os.path.lexists(name)))


def remove_partials(paths: Iterable[Path]) -> None:
    """Clear what killed writers of `paths` left behind. Call it only while nobody else writes them."""
    partials: dict[Path, list[Path]] = {}
    for path in paths:
        if (folder := path.parent) not in partials:
            partials[folder] = list(folder.glob(".nmffront-*.partial"))
        for partial in partials[folder]:
            if partial.name.startswith(_partial_prefix(path)):
                partial.unlink(missing_ok=True)


def _partial_prefix(path: Path) -> str:
    return f".nmffront-{zlib.crc32(os.fsencode(path.name)):08x}"


def _stamp(path: Path) -> bytes:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}".encode()
