"""The exceptions that users' input can cause. Commands print them without a traceback."""


class NmffrontError(Exception):
    """Something that the user can put right; the message says what."""


class ParameterError(NmffrontError, ValueError):
    """An option, array or sample rate is not usable."""


class ModelError(NmffrontError):
    """A dictionary, catalog or network file is damaged, too new or of the wrong kind."""


class TableError(NmffrontError):
    """A table, specifier or config file is malformed. Stops a run before any work."""


class AudioError(NmffrontError):
    """One recording cannot be read or processed. The others go on."""


class SkippedError(AudioError):
    """An utterance that Kaldi would pass over, such as an empty one. Counted, but not a failure."""
