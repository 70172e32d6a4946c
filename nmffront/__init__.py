"""Removes background music from speech, so that recognisers make fewer errors."""
