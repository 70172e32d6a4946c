"""Mixing, scoring and plotting."""
