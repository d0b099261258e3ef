"""Draws every comparison with a peer, from what `just bench --json` printed."""

import json
from pathlib import Path
from typing import Any

import click
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from ops.bench.figures import RATIO

_MET, _MISSED, _NO_TARGET = "#2f7d6b", "#c2482f", "#8a94a0"


@click.command()
@click.argument("results", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--output", required=True, type=click.Path(path_type=Path), help="An .svg or .png file.")
def main(results: tuple[Path, ...], output: Path) -> None:
    """Plot Moorage's speed over each peer's, with the spread and the target."""
    ratios = [
        figure
        for file in results
        for benchmark in json.loads(file.read_bytes())["benchmarks"]
        for figure in benchmark["figures"]
        if figure["unit"] == RATIO
    ]
    if not ratios:
        raise click.ClickException("These results compare with no peer. Give `just bench` a peer's path.")
    # Text stays text, and the same figures give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "moorage", "font.size": 9}):
        _draw(ratios).savefig(output, metadata={"Date": None, "Creator": None})


def _draw(ratios: list[dict[str, Any]]) -> Figure:
    figure = Figure((9, 0.9 + 0.27 * len(ratios)), layout="constrained")
    axes = figure.add_subplot(
        xscale="log", xlabel="Moorage's speed over the peer's. A tick marks the target."
    )
    for row, ratio in enumerate(ratios):
        colour = {True: _MET, False: _MISSED, None: _NO_TARGET}[ratio["met"]]
        axes.barh(row, ratio["median"] - 1, 0.6, left=1, color=colour)
        axes.hlines(row, ratio["min"], ratio["max"], "black", linewidth=0.7)
        bound = ratio["target"]["bound"] if ratio["target"] else 1
        axes.vlines(bound, row - 0.42, row + 0.42, "black", linewidth=1.5 * bool(ratio["target"]))
        label, right = f"{ratio['median']:.3g}{RATIO}", max(ratio["max"], bound)
        axes.annotate(label, (right, row), (5, 0), textcoords="offset points", va="center")
    axes.axvline(1, color="black", linewidth=0.7)
    axes.set_yticks(range(len(ratios)), [ratio["name"] for ratio in ratios])
    axes.set_ylim(len(ratios) - 0.4, -0.6)
    axes.set_xlim(right=1.8 * axes.get_xlim()[1])
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    main(prog_name="just plot")
