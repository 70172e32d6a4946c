"""Runs over many utterances."""
