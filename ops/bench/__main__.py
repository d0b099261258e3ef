"""The command line of `just bench`."""

import json
import signal
import sys
from pathlib import Path

import click

from ops.bench import report, running
from ops.bench.options import Options

_REPOSITORY = Path(__file__).resolve().parents[2]
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


class _ListingBenchmarks(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Benchmarks"):
            formatter.write_dl([(name, running.summary(name)) for name in running.NAMES])


@click.command(cls=_ListingBenchmarks)
@click.argument("names", nargs=-1, type=click.Choice(running.NAMES), metavar="[NAME]...")
@click.option("--quick", is_flag=True, help="Small sizes, to see that the benchmarks work.")
@click.option("--repeats", type=click.IntRange(1), metavar="N", help="[default: 3, or 1 if quick]")
@click.option(
    "--scale", type=click.IntRange(1), default=1, metavar="N", help="Makes the inputs N times as big."
)
@click.option(
    "--traces",
    type=click.Path(file_okay=False, path_type=Path),
    default=_REPOSITORY.parent / "shared" / "traces",
    help="The folder that holds openb/.  [default: ../shared/traces]",
)
@click.option(
    "--hyperqueue",
    type=click.Path(exists=True, dir_okay=False, executable=True, path_type=Path),
    metavar="PYTHON",
    help="A Python that has the hyperqueue package, for `processes` to compare with.",
)
@click.option(
    "--armada",
    type=_FOLDER,
    help="The folder of Armada's `simulator`, and of `nodedb.test`, the test program of its node database.",
)
@click.option("--slurm", type=_FOLDER, help="The prefix under which Slurm and MUNGE are installed, as /usr.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document, with every sample.")
def main(
    names: tuple[str, ...],
    quick: bool,
    repeats: int | None,
    scale: int,
    traces: Path,
    hyperqueue: Path | None,
    armada: Path | None,
    slurm: Path | None,
    as_json: bool,
) -> None:
    """Measure Moorage against its targets: the named benchmarks, or all. Keep the machine otherwise idle.

    Exits with 1 if a benchmark fails or a guarantee is broken, but not for a missed speed or size.
    """
    # So that throw-away installations are cleared away after a TERM too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    repeats = repeats or (1 if quick else 3)
    options = Options(quick, repeats, scale, traces.absolute(), hyperqueue, armada, slurm)
    click.echo(report.heading(options), err=as_json)
    results = []
    for name in names or running.NAMES:
        results.append(running.run(name, options))
        click.echo(report.as_text(results[-1]), err=as_json)
    if as_json:
        click.echo(json.dumps(report.as_document(results, options), indent=2))
    sys.exit(0 if all(result.is_sound for result in results) else 1)


if __name__ == "__main__":
    main(prog_name="just bench")
