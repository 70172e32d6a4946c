"""Kaldi's names for tables, such as `scp,p:wav.scp` and `ark,scp:out.ark,out.scp`."""

import re
from dataclasses import dataclass

from nmffront.errors import TableError

_READ_FLAGS = {"b", "t", "o", "no", "p", "np", "s", "ns", "cs", "ncs", "bg"}
_WRITE_FLAGS = {"b", "t", "f", "nf", "p"}


def is_specifier(text: object) -> bool:
    return isinstance(text, str) and bool(re.match(r"(\w+, ?)*(ark|scp)(, ?\w*)*:", text))


def is_plain_file(name: str) -> bool:
    """False for Kaldi's `-`, `command |` and `| command`."""
    return name != "-" and not name.startswith("|") and not name.endswith("|")


@dataclass(frozen=True)
class ReadSpecifier:
    """
    >>> ReadSpecifier.parse("scp,p:data/wav.scp")
    ReadSpecifier(kind='scp', name='data/wav.scp', permissive=True)
    """

    kind: str
    name: str
    permissive: bool = False

    @classmethod
    def parse(cls, text: str) -> "ReadSpecifier":
        kinds, flags, name = _split(text, _READ_FLAGS, "scp:wav.scp or ark:wav.ark")
        if len(kinds) != 1 or name.startswith("|"):
            raise TableError(f"cannot read from {text!r}; write scp:FILE, ark:FILE, ark:- or 'ark:COMMAND |'")
        return cls(kinds[0], name, _last_of(flags, "p", "np") == "p")


@dataclass(frozen=True)
class WriteSpecifier:
    """With `is_list`, as in `scp:LIST`, `ark` names a table that gives each id a file of its own.

    >>> WriteSpecifier.parse("ark,scp,t:a.ark,a.scp")
    WriteSpecifier(ark='a.ark', scp='a.scp', text=True, is_list=False)
    """

    ark: str
    scp: str | None = None
    text: bool = False
    is_list: bool = False

    @classmethod
    def parse(cls, text: str) -> "WriteSpecifier":
        kinds, flags, ark = _split(text, _WRITE_FLAGS, "ark,scp:out.ark,out.scp")
        scp = None
        if kinds == ["ark", "scp"]:
            ark, _, scp = (part.strip() for part in ark.partition(","))
        if kinds not in (["ark"], ["scp"], ["ark", "scp"]) or not ark or scp == "" or ark.endswith("|"):
            raise TableError(f"cannot write to {text!r}; write ark:FILE, ark,scp:ARK,SCP, ark:- or 'ark:| COMMAND'")
        if scp and not is_plain_file(ark):
            raise TableError(f"{text!r}: an scp points into its archive, so the archive must be a file")
        return cls(ark, scp, _last_of(flags, "t", "b") == "t", kinds == ["scp"])


def _split(text: str, known_flags: set[str], example: str) -> tuple[list[str], list[str], str]:
    if not is_specifier(text):
        raise TableError(f"{text!r} is not a Kaldi specifier such as {example}")
    head, _, name = text.partition(":")
    words = [word.strip() for word in head.split(",")]
    flags = [word for word in words if word not in ("ark", "scp")]
    if unknown := [flag for flag in flags if flag not in known_flags]:
        raise TableError(f"{text!r}: unknown flag {unknown[0]!r}; the flags are {', '.join(sorted(known_flags))}")
    return [word for word in words if word in ("ark", "scp")], flags, name.strip() or "-"


def _last_of(flags: list[str], *rivals: str) -> str | None:
    return next((flag for flag in reversed(flags) if flag in rivals), None)
