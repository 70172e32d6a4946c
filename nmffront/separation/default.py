"""`--method auto`: cancel the music that the user's files hold, then mask what is left."""

from typing import TYPE_CHECKING

from nmffront.separation.base import Separator
from nmffront.separation.chain import Chain
from nmffront.separation.dictionary import Dictionary
from nmffront.separation.network import NetworkSeparator
from nmffront.separation.store import StrPath

if TYPE_CHECKING:
    from nmffront.separation.catalog import Catalog


def default_separator(
    catalog: "Catalog | None" = None,
    dictionary: Dictionary | None = None,
    genre: str | None = None,
    model: StrPath | None = None,
) -> Separator:
    separator: Separator = NetworkSeparator(model, dictionary=dictionary, genre=genre)
    if dictionary is not None:
        from nmffront.separation.catalog.loops import LoopCanceller

        separator = Chain(LoopCanceller(dictionary.music_audio(genre)), separator)
    if catalog is not None:
        from nmffront.separation.catalog import CatalogSeparator

        separator = Chain(CatalogSeparator(catalog, clean_up=False), separator)
    return separator
