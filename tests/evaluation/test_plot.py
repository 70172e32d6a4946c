import numpy as np
import pytest

from nmffront.errors import ParameterError
from nmffront.evaluation import plot


@pytest.mark.parametrize("seconds", [1, 80])
def test_each_panel_shows_its_own_signal(monkeypatch, seconds):
    figures = []
    monkeypatch.setattr(plot, "save_figure", lambda figure, path: figures.append(figure))
    voice, tune = 0.3 * np.sin(2 * np.pi * np.outer([1000, 3000], np.arange(8000 * seconds)) / 8000)
    plot.plot_separation(voice + tune, voice, 8000, "unused.png")
    levels = {axis.get_title(): axis.images[0].get_array().mean(axis=1) for axis in figures[0].axes[:3]}
    loud_hz = {title: [hz for hz in (1000, 3000) if level[hz * 256 // 8000] > -10] for title, level in levels.items()}
    assert loud_hz == {"Before": [1000, 3000], "After": [1000], "Removed": [3000]}


def test_one_silent_sample_and_any_title_can_be_drawn(tmp_path):
    plot.plot_separation([0.0], [0.0], 44100, tmp_path / "a.PNG", title=r"$\nonsense$")
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("after", "name", "cause"), [([0.1], "a.wav", "end it in .png"), ([0.1, 0], "a.png", "1 and 2")]
)
def test_refusals_write_nothing(tmp_path, after, name, cause):
    with pytest.raises(ParameterError, match=cause):
        plot.plot_separation([0.1], after, 16000, tmp_path / name)
    assert not list(tmp_path.iterdir())
