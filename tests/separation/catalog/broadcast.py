"""What a station can do to a jingle. Each case takes the recordings, a length and a generator, and gives the bed."""

import io

import numpy as np
import soundfile
import soxr
from scipy import signal

RATE = 16000


def looped(jingles, length, rng):
    return np.resize(np.roll(jingles[0], rng.integers(len(jingles[0]))), length)


def equalised(jingles, length, rng):
    band = signal.butter(2, [rng.uniform(80, 400), rng.uniform(2500, 7000)], "band", fs=RATE, output="sos")
    return signal.sosfilt(band, looped(jingles, length, rng))


def ducked(jingles, length, rng):
    """Down or up by 12 dB within 50 ms, every second or two."""
    edges = np.cumsum(rng.uniform(1, 2, length // RATE + 1)) * RATE
    levels = -12.0 * (np.searchsorted(edges, np.arange(length + 799)) % 2)
    return looped(jingles, length, rng) * 10 ** (signal.fftconvolve(levels, np.full(800, 1 / 800), "valid") / 20)


def faded(jingles, length, rng):
    return looped(jingles, length, rng) * np.interp(np.linspace(0, 1, length), [0, 0.3, 0.6, 1], [0, 1, 1, 0])


def cut(jingles, length, rng):
    """Plays in the middle half only."""
    return np.pad(looped(jingles, length // 2, rng), (length // 4, length - length // 2 - length // 4))


def in_turn(jingles, length, rng):
    return np.concatenate([_unit(looped(jingles, length // 2, rng)), _unit(looped(jingles[1:], -(-length // 2), rng))])


def restarted(jingles, length, rng):
    return in_turn([jingles[0]] * 2, length, rng)


def together(jingles, length, rng):
    return _unit(looped(jingles, length, rng)) + _unit(looped(jingles[1:], length, rng))


def drifting(jingles, length, rng):
    return soxr.resample(looped(jingles, length + 99, rng), RATE, RATE * (1 + rng.choice([-1e-4, 1e-4])))[:length]


def sped_up(jingles, length, rng):
    return soxr.resample(looped(jingles, 2 * length, rng), RATE * rng.uniform(1.01, 1.04), RATE)[:length]


def stretched(jingles, length, rng):
    """8% faster or slower at the same pitch, by overlap-add, which leaves no waveform to match."""
    source, window = looped(jingles, 2 * length, rng), np.hanning(1025)[:-1]
    bed, speed, place = np.zeros(length + 1024), rng.choice([0.92, 1.08]), 0
    for start in range(0, length, 512):
        near = round(start * speed)
        place = near + np.correlate(source[near : near + 1280], source[place + 512 : place + 1536]).argmax()
        bed[start : start + 1024] += window * source[place : place + 1024]
    return bed[:length]


def replayed(jingles, length, rng):
    """The same notes with new phases and a wandering tempo, as another performance has."""
    stft = signal.ShortTimeFFT(np.hanning(2049)[:-1], 256, RATE)
    spectrum = stft.stft(looped(jingles, length + RATE, rng))
    count = stft.p_num(length)
    frames = np.rint(np.arange(count) + 4 * (1 - np.cos(np.arange(count) / 50))).astype(int)
    turns = np.angle(spectrum[:, frames + 1] * spectrum[:, frames].conj()) + rng.normal(0, 0.4, count)
    return stft.istft(np.abs(spectrum[:, frames + 1]) * np.exp(1j * np.cumsum(turns, axis=1)), k1=length)


def detuned(jingles, length, rng):
    """Another performance, a third of a semitone sharp."""
    return soxr.resample(replayed(jingles, length + length // 40, rng), RATE * 1.02, RATE)[:length]


def in_a_room(jingles, length, rng):
    response = rng.normal(size=RATE // 3) * 10 ** np.linspace(0, -3, RATE // 3) * 0.03
    response[0] = 1
    return signal.fftconvolve(looped(jingles, length, rng), response)[:length]


_EXACT = [looped, equalised, ducked, faded, cut, restarted, in_turn, together, drifting, sped_up]
CASES = {case.__name__: case for case in [*_EXACT, in_a_room, stretched, replayed, detuned]}


def mix(speech, bed, ratio_db=0):
    """The mixture and the speech in it, turned down together so that neither clips."""
    mixture = speech + _unit(bed) * speech.std() * 10 ** (-ratio_db / 20)
    scale = min(1, 0.9 / np.abs(mixture).max())
    return (scale * mixture).astype(np.float32), (scale * speech).astype(np.float32)


def through_mp3(samples):
    """At 48 kbit/s or so. The decoder's delay is taken off again."""
    file = io.BytesIO()
    soundfile.write(
        file, np.pad(samples, (0, RATE // 4)), RATE, format="MP3", compression_level=0.75, bitrate_mode="CONSTANT"
    )
    decoded = soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]
    return decoded[signal.correlate(decoded, samples, "valid").argmax() :][: len(samples)]


def sdr(estimate, truth):
    return 10 * np.log10(np.sum(truth**2) / (np.sum((estimate - truth) ** 2) + 1e-12))


def _unit(bed):
    return bed / bed.std()
