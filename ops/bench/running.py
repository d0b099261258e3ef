"""Finds the benchmarks, and runs one."""

import importlib
import os
import pkgutil
import time
import traceback
from dataclasses import dataclass, field
from types import ModuleType

from ops.bench import benchmarks
from ops.bench.figures import Figure, Sample, Skipped, gather
from ops.bench.options import Options

NAMES = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]


@dataclass
class Result:
    name: str
    summary: str
    # Over the minute before it began. Other work on the machine spoils wall times.
    load_average: float
    seconds: float = 0.0
    figures: list[Figure] = field(default_factory=list)
    skipped: str = ""
    error: str = ""

    @property
    def is_sound(self) -> bool:
        """It ran without fault and kept every guarantee, however slowly."""
        return not self.error and all(f.met for f in self.figures if f.target and f.target.guarantee)


def summary(name: str) -> str:
    return (_module(name).__doc__ or "").partition("\n")[0]


def run(name: str, options: Options) -> Result:
    result, started = Result(name, summary(name), os.getloadavg()[0]), time.perf_counter()
    samples: list[Sample] = []
    try:
        for sample in _module(name).measure(options):
            samples.append(sample)
    except Skipped as reason:
        result.skipped = str(reason)
    except Exception as error:  # The other benchmarks are still worth running.
        traceback.print_exc()
        result.error = f"{type(error).__name__}: {error}"
    result.seconds, result.figures = time.perf_counter() - started, gather(samples)
    return result


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{benchmarks.__name__}.{name}")
