import pytest
import soundfile
from scipy import signal

from nmffront import Catalog
from tests.separation.catalog.broadcast import RATE


@pytest.fixture(scope="session")
def tracks(shared):
    """A minute each of eight real recordings, of several genres. The fourth is a low drone, the hardest to find."""
    paths = sorted((shared / "data/music/train").iterdir())
    return [soundfile.read(paths[number])[0] for number in (0, 3, 9, 6, 12, 15, 18, 21)]


@pytest.fixture(scope="session")
def jingles(tracks):
    return [track[20 * RATE : (24 + number) * RATE + 77] for number, track in enumerate(tracks[:4])]


@pytest.fixture(scope="session")
def catalog(jingles):
    return Catalog.from_audio(jingles, RATE)


@pytest.fixture(scope="session")
def speeches(shared):
    """Six seconds each of real speakers, without the rumble that some recordings have."""
    paths = sorted((shared / "data/speech/train/audio").iterdir())[::13]
    long = {path.name.split("-")[0]: path for path in paths if soundfile.info(path).duration > 6}
    high_pass = signal.butter(4, 50, "high", fs=RATE, output="sos")
    return [signal.sosfiltfilt(high_pass, soundfile.read(path, 6 * RATE)[0]) for path in list(long.values())[:8]]
