"""Writing a file so that it is either whole or absent, and knowing it again as ours."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

STATE_FOLDER = ".nmffront"

_STAMP = "user.nmffront"


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[BinaryIO]:
    """Write beside `path`, or in `scratch` on the same disk, and rename over it only if the block ends well."""
    partial = (scratch or path.parent) / f".nmffront-{os.urandom(8).hex()}.partial"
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


def _stamp(path: Path) -> bytes:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}".encode()
