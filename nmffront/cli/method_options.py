"""The options that `enhance`, `features` and `make-mfcc` share."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from nmffront.separation.method import METHOD_NAMES, RECONSTRUCTIONS, Method

_OPTIONS = [
    click.option("--method", "name", type=click.Choice(METHOD_NAMES), default=Method.name, help="How to separate."),
    click.option("--catalog", metavar="FILE", help="Known jingles to cancel, from `nmffront catalog`."),
    click.option("--dictionary", metavar="FILE", help="Your own exemplars, from `nmffront dictionary`."),
    click.option("--genre", metavar="NAME", help="Use only this genre of the dictionary's music."),
    click.option("--model", metavar="FILE", help="Your own network, from `nmffront train`."),
    click.option("--paper", is_flag=True, help="Run the method as published: slower, and more errors."),
    click.option("--window-ms", type=float, help="Exemplars with --paper: the window length.  [default: 60]"),
    click.option(
        "--reconstruction",
        type=click.Choice(RECONSTRUCTIONS),
        help="Catalog with --paper, and nmf: how to rebuild the speech.  [default: posterior]",
    ),
    click.option("--speech-bases", type=int, help="Catalog with --paper, and nmf: how many.  [default: 30]"),
    click.option("--iterations", type=int, help="Catalog with --paper, and nmf: how many.  [default: 30; nmf 100]"),
    click.option("--markov", is_flag=True, help="Catalog with --paper: expect frames to play in order."),
    click.option("--gamma-gain", is_flag=True, help="Catalog with --paper: expect the gain to change slowly."),
    click.option("--speech-prior", is_flag=True, help="Catalog with --paper: train speech bases on the dictionary."),
]


def method_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and hand them to the command as one `method` argument."""

    @functools.wraps(command)
    def with_method(**arguments: Any) -> None:
        method = Method(**{field.name: arguments.pop(field.name) for field in fields(Method)})
        command(method=method, **arguments)

    for option in reversed(_OPTIONS):
        with_method = option(with_method)
    return with_method
