"""`nmffront train`."""

import logging
from importlib.util import find_spec
from typing import Any

import click


@click.command("train")
@click.argument("output", metavar="OUT.npz")
@click.option(
    "--speech", multiple=True, required=True, metavar="DATA", help="Clean speech: a data directory, or a folder."
)
@click.option("--music", multiple=True, required=True, metavar="FOLDER", help="Music without speech.")
@click.option("--model", metavar="FILE", help="Adapt this model, not the bundled one.")
@click.option("--from-scratch", is_flag=True, help="Start from no model. This needs hours of varied speech and music.")
@click.option("--steps", type=int, help="Batches of 86 s of audio.  [default: 1000, or 6400 from scratch]")
@click.option("--compile", "compiled", is_flag=True, help="Faster after a minute of compiling; needs a C++ compiler.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="Another seed draws other mixtures.")
def command(output: str, **options: Any) -> None:
    """Adapt the network to your own speech and music, or train one anew. It mixes them itself.

    A run that was stopped goes on when you give the same command again.

    \b
    Example:
      nmffront train --speech data/clean --music music/ station.npz
      nmffront enhance --model station.npz data/test data/test_enhanced
    """
    if not (find_spec("torch") and find_spec("onnx")):
        raise click.ClickException("training needs PyTorch and ONNX; in the clone, run: pip install '.[train]'")
    from nmffront.training.recipe import train_model

    logging.basicConfig(format="%(message)s")
    logging.getLogger("nmffront").setLevel(logging.INFO)
    train_model(output, **options)
    click.echo(f"Wrote {output}.", err=True)
