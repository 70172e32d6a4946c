"""Spectrograms of a recording before and after enhancement, and of what was removed."""

from pathlib import Path

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from nmffront.dsp.stft import Stft
from nmffront.dsp.waveform import as_waveform, check_rate
from nmffront.errors import ParameterError
from nmffront.files import replacing

RANGE_DB = 70
TOP_HZ = 8000
MAX_COLUMNS = 2000


def plot_separation(before: ArrayLike, after: ArrayLike, rate: int, path: str | Path, *, title: str = "") -> None:
    """Draw `before`, `after` and their difference on one colour scale; the suffix of `path` sets the format."""
    mixture, speech = as_waveform(before), as_waveform(after)
    rate = check_rate(rate)
    if len(mixture) != len(speech) or not len(mixture):
        raise ParameterError(
            f"before and after must be the same recording, but they have {len(mixture)} and {len(speech)} samples"
        )
    panels = {"Before": mixture, "After": speech, "Removed": mixture - speech}
    levels = [_levels_db(signal, rate) for signal in panels.values()]
    top = max(level.max() for level in levels)
    figure = Figure(figsize=(10, 7), layout="constrained")
    axes = figure.subplots(len(panels), sharex=True, sharey=True)
    for axis, name, level in zip(axes, panels, levels, strict=True):
        extent = (0, len(mixture) / rate, 0, rate / 2000)
        image = axis.imshow(
            level.T - top, origin="lower", aspect="auto", extent=extent, vmin=-RANGE_DB, vmax=0, cmap="magma"
        )
        axis.set(title=name, ylabel="kHz", ylim=(0, min(rate / 2, TOP_HZ) / 1000))
    axes[-1].set_xlabel("Seconds")
    figure.colorbar(image, ax=axes, label="dB below the peak")
    figure.suptitle(title, parse_math=False)
    save_figure(figure, Path(path))


def save_figure(figure: Figure, path: Path) -> None:
    kind = path.suffix[1:].lower()
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise ParameterError(f"{path} is not a picture's name; end it in .png, .pdf or .svg")
    with replacing(path) as file:
        figure.savefig(file, format=kind, dpi=120)


def _levels_db(samples: np.ndarray, rate: int) -> np.ndarray:
    """(columns, bins). A long recording gets one column for the mean power of several frames."""
    stft = Stft(rate // 125 * 4, rate // 125)
    if len(samples) <= MAX_COLUMNS * stft.size:
        power = np.abs(stft.analyse(samples)) ** 2
    else:
        pieces = np.array_split(samples, MAX_COLUMNS)
        power = np.stack([np.mean(np.abs(stft.analyse(piece)) ** 2, axis=0) for piece in pieces])
    return 10 * np.log10(power + 1e-20)
