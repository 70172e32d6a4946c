"""The default method: a trained network gives the mask."""

import numpy as np
import onnxruntime

from nmffront.dsp.bands import bands_at
from nmffront.dsp.cues import mixture_cues
from nmffront.errors import ModelError
from nmffront.models import BUNDLED_MODEL
from nmffront.separation.base import Hints, Separation, Separator
from nmffront.separation.dictionary import Dictionary
from nmffront.separation.store import StrPath, loading


class Graph:
    """One ONNX network, from cues (cues, frames, BANDS) to mask logits (frames, BANDS)."""

    def __init__(self, graph: np.ndarray, path: StrPath) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        # Plans kept for each input length would grow with the corpus.
        options.enable_mem_pattern = False
        try:
            self._session = onnxruntime.InferenceSession(graph.tobytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's exceptions have no narrower base
            raise ModelError(f"the network in {path} is damaged ({error}); copy or train it again") from None

    def __call__(self, cues: np.ndarray) -> np.ndarray:
        frames = cues.shape[1]
        even = np.concatenate([cues, cues[:, -1:]], axis=1) if frames % 2 else cues
        return self._session.run(None, {"cues": even[None]})[0][0, :frames]


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


class NetworkSeparator(Separator):
    def __init__(self, model: StrPath | None = None, *, dictionary: Dictionary | None = None, genre: str | None = None) -> None:
        path = model or BUNDLED_MODEL
        with loading(path, "model") as arrays:
            self._mask = Graph(arrays["mask"], path)

    def separate_block(self, samples: np.ndarray, rate: int, hints: Hints) -> Separation:
        bands = bands_at(rate)
        spectrum = bands.stft.analyse(samples)
        cues, power = mixture_cues(spectrum, bands)
        mask = sigmoid(self._mask(cues))
        if (power * mask**2).sum() >= 0.93 * power.sum():
            return Separation(samples, np.zeros_like(samples))
        speech = bands.apply(mask, spectrum, len(samples))
        return Separation(speech, samples - speech)
