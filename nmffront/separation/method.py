"""The options that choose a separator. Light to import, and small enough to send to a worker."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nmffront.errors import ParameterError

if TYPE_CHECKING:
    from nmffront.separation.base import Separator

METHOD_NAMES = ("auto", "exemplar", "none")


@dataclass(frozen=True)
class Method:
    """One field for each of the commands' method options."""

    name: str = "auto"
    dictionary: str | Path | None = None
    model: str | Path | None = None
    genre: str | None = None
    paper: bool = False
    window_ms: float = 60

    def __post_init__(self) -> None:
        if self.name not in METHOD_NAMES:
            raise ParameterError(f"there is no method {self.name!r}; choose from {', '.join(METHOD_NAMES)}")

    @property
    def files(self) -> list[Path]:
        """The user's files that the result depends on."""
        return [Path(path) for path in (self.dictionary, self.model) if path]

    def build(self) -> "Separator":
        if self.name == "none":
            from nmffront.separation.base import Passthrough

            return Passthrough()
        from nmffront.separation.dictionary import Dictionary

        dictionary = Dictionary.load(self.dictionary) if self.dictionary else None
        if self.name == "exemplar" or self.paper:
            from nmffront.separation.exemplar import ExemplarSeparator

            return ExemplarSeparator(dictionary, genre=self.genre, paper=self.paper, window_ms=self.window_ms)
        from nmffront.separation.network import NetworkSeparator

        return NetworkSeparator(self.model, dictionary=dictionary, genre=self.genre)
