"""Removes background music from speech, so that recognisers make fewer errors.

Names load on first use: Kaldi starts the command once per utterance, and it must not pay for what it leaves unused.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nmffront.corpus.catalog import build_catalog as build_catalog
    from nmffront.corpus.dictionary import draw_dictionary as draw_dictionary
    from nmffront.corpus.enhance import enhance_data_dir as enhance_data_dir
    from nmffront.corpus.features import extract_features as extract_features
    from nmffront.corpus.make_mfcc import make_mfcc as make_mfcc
    from nmffront.corpus.report import Report as Report
    from nmffront.dsp.deltas import Deltas as Deltas
    from nmffront.dsp.mfcc import Fbank as Fbank
    from nmffront.dsp.mfcc import Mfcc as Mfcc
    from nmffront.dsp.psf import PsfMfcc as PsfMfcc
    from nmffront.dsp.stft import Stft as Stft
    from nmffront.errors import NmffrontError as NmffrontError
    from nmffront.kaldi.audio import read_audio as read_audio
    from nmffront.kaldi.audio import write_wav as write_wav
    from nmffront.kaldi.options import TableOptions as TableOptions
    from nmffront.kaldi.options import read_config as read_config
    from nmffront.separation.base import Match as Match
    from nmffront.separation.base import Separation as Separation
    from nmffront.separation.base import Separator as Separator
    from nmffront.separation.catalog import Catalog as Catalog
    from nmffront.separation.catalog import CatalogSeparator as CatalogSeparator
    from nmffront.separation.catalog.paper import MixtureSeparator as MixtureSeparator
    from nmffront.separation.catalog.paper import TrainedNmfSeparator as TrainedNmfSeparator
    from nmffront.separation.dictionary import Dictionary as Dictionary
    from nmffront.separation.exemplar import ExemplarSeparator as ExemplarSeparator
    from nmffront.separation.load import load as load
    from nmffront.separation.method import Method as Method
    from nmffront.separation.network import NetworkSeparator as NetworkSeparator

_NAMES = {
    "corpus.catalog": ["build_catalog"],
    "corpus.dictionary": ["draw_dictionary"],
    "corpus.enhance": ["enhance_data_dir"],
    "corpus.features": ["extract_features"],
    "corpus.make_mfcc": ["make_mfcc"],
    "corpus.report": ["Report"],
    "dsp.deltas": ["Deltas"],
    "dsp.mfcc": ["Fbank", "Mfcc"],
    "dsp.psf": ["PsfMfcc"],
    "dsp.stft": ["Stft"],
    "errors": ["NmffrontError"],
    "kaldi.audio": ["read_audio", "write_wav"],
    "kaldi.options": ["TableOptions", "read_config"],
    "separation.base": ["Match", "Separation", "Separator"],
    "separation.catalog": ["Catalog", "CatalogSeparator"],
    "separation.catalog.paper": ["MixtureSeparator", "TrainedNmfSeparator"],
    "separation.dictionary": ["Dictionary"],
    "separation.exemplar": ["ExemplarSeparator"],
    "separation.load": ["load"],
    "separation.method": ["Method"],
    "separation.network": ["NetworkSeparator"],
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:  # so that a misspelt name is still a type error
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
