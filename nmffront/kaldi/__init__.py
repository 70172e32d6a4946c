"""Kaldi's tables, archives and audio entries."""
