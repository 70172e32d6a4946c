"""Feature matrices as archive entries.

The only module that uses kaldiio, whose licence permits evaluation only, and only to compress. Its
`save_mat` would copy a matrix several times over, which a three-hour recording cannot afford.
"""

import struct
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

AUTOMATIC_COMPRESSION = 1
COMPRESSED_AT_ONCE = 1 << 20
HTK_MAX_COLUMNS = 8191


def write_binary(file: BinaryIO, blocks: Iterable[np.ndarray], rows: int, columns: int) -> None:
    file.write(struct.pack("<5sbibi", b"\0BFM ", 4, rows, 4, columns))
    for block in blocks:
        file.write(block.astype("<f4", copy=False).tobytes())


def write_text(file: BinaryIO, blocks: Iterable[np.ndarray], columns: int) -> None:
    """Nine digits bring a float32 back exactly."""
    file.write(b" [")
    for block in blocks:
        file.write((b"\n  " + b"%.9g " * columns) * len(block) % tuple(block.ravel().tolist()))
    file.write(b"]\n")


def write_compressed(file: BinaryIO, matrix: np.ndarray) -> None:
    """As `copy-feats --compress=true`: a byte for each value, or two in a matrix of up to 8 rows."""
    from kaldiio.compression_header import GlobalHeader, PerColHeader

    header = GlobalHeader.compute(matrix, AUTOMATIC_COMPRESSION)
    file.write(b"\0B")
    header.write(file)
    if header.type != "CM":
        file.write(header.float_to_uint(matrix).tobytes())
        return
    step = max(1, COMPRESSED_AT_ONCE // len(matrix))
    groups = [matrix[:, start : start + step] for start in range(0, matrix.shape[1], step)]
    quartiles = [PerColHeader.compute(group, header) for group in groups]
    for quartile in quartiles:
        quartile.write(file, header)
    for group, quartile in zip(groups, quartiles, strict=True):
        # In a column that never varies, the quartiles can coincide; any code then reads back the same.
        with np.errstate(divide="ignore", invalid="ignore"):
            file.write(quartile.float_to_char(np.ascontiguousarray(group.T)).tobytes())


def htk_kind(is_fbank: bool, has_energy: bool, delta_order: int) -> int:
    """HTK's code for FBANK or MFCC, with _E or _0, and _D, _A and _T."""
    deltas = (0, 0o400, 0o1400, 0o101400)[delta_order]
    return (0o7 if is_fbank else 0o6) | (0o100 if has_energy else 0 if is_fbank else 0o20000) | deltas


def write_htk(
    file: BinaryIO, blocks: Iterable[np.ndarray], rows: int, columns: int, shift_ms: float, kind: int
) -> None:
    file.write(struct.pack(">iiHH", rows, round(shift_ms * 1e4), 4 * columns, kind))
    for block in blocks:
        file.write(block.astype(">f4").tobytes())
