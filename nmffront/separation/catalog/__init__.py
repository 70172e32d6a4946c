"""Separation when the music is known: waveform cancellation, and Demir et al.'s mixture model."""

from nmffront.separation.catalog.collection import Catalog
from nmffront.separation.catalog.separator import CatalogSeparator

__all__ = ["Catalog", "CatalogSeparator"]
