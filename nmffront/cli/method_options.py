"""The options that `enhance`, `features` and `make-mfcc` share."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from nmffront.separation.method import METHOD_NAMES, Method

_OPTIONS = [
    click.option("--method", "name", type=click.Choice(METHOD_NAMES), default=Method.name, help="How to separate."),
    click.option("--dictionary", metavar="FILE", help="Your own exemplars, from `nmffront dictionary`."),
    click.option("--genre", metavar="NAME", help="Use only this genre of the dictionary's music."),
    click.option("--model", metavar="FILE", help="Your own network, from `nmffront train`."),
    click.option("--paper", is_flag=True, help="Run the method exactly as published: slower, and more errors."),
    click.option("--window-ms", default=Method.window_ms, type=float, help="Window length for exemplars with --paper."),
]


def method_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and hand them to the command as one `method` argument."""

    @functools.wraps(command)
    def with_method(**arguments: Any) -> None:
        method = Method(**{field.name: arguments.pop(field.name) for field in fields(Method)})
        command(method=method, **arguments)

    for option in reversed(_OPTIONS):
        with_method = option(with_method)  # type: ignore[assignment]
    return with_method
