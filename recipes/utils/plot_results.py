"""Draw a recipe's results.tsv: one line for each system against the ratio, and one panel for each condition."""

import csv
import math
from collections import defaultdict
from pathlib import Path

import click
from matplotlib.figure import Figure

from nmffront.evaluation.plot import save_figure

PANELS_ACROSS = 3
AXIS_TITLES = {"wer": "Word error rate (%)", "si_sdr": "SI-SDR (dB)"}


@click.command(help=__doc__)
@click.argument("table", type=click.Path(exists=True, path_type=Path))
@click.argument("picture", type=click.Path(path_type=Path))
@click.argument("panel_columns", nargs=-1)
def main(table: Path, picture: Path, panel_columns: tuple[str, ...]) -> None:
    rows = list(csv.DictReader(table.read_text().splitlines(), delimiter="\t"))
    metric = "wer" if rows[0]["wer"] != "NA" else "si_sdr"
    ratios = sorted({float(row["ratio_db"]) for row in rows})
    panels: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        if row[metric] != "NA":
            title = ", ".join(f"{column}: {row[column]}" for column in panel_columns)
            panels[title][row["system"]][ratios.index(float(row["ratio_db"]))] = float(row[metric])

    across, down = min(len(panels), PANELS_ACROSS) or 1, math.ceil(len(panels) / PANELS_ACROSS) or 1
    figure = Figure(figsize=(5 * across, 4 * down), layout="constrained")
    for index, (title, systems) in enumerate(panels.items(), 1):
        axis = figure.add_subplot(down, across, index, title=title, ylabel=AXIS_TITLES[metric])
        for system, points in systems.items():
            axis.plot(*zip(*sorted(points.items()), strict=True), "o-", label=system)
        axis.set_xticks(range(len(ratios)), [f"{ratio:g} dB" if math.isfinite(ratio) else "clean" for ratio in ratios])
        axis.grid(alpha=0.3)
        axis.legend(fontsize="small")
    save_figure(figure, picture)


if __name__ == "__main__":
    main()
