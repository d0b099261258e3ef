"""Runs many seeds: `just simulation 1-10000`. It names each that fails, and goes on."""

import sys
import time
import traceback
from collections import Counter
from functools import cache

from moorage_core.decide import policies
from tests.simulation.simulation import Simulation


def main(seeds: str) -> int:
    # Reading the same few policies again at every takeover would be a fifth of the cost.
    policies.compile_policy = cache(policies.compile_policy)
    first, _, last = seeds.partition("-")
    seen, failed = Counter(), []
    for count, seed in enumerate(range(int(first), int(last or first) + 1), 1):
        simulation = Simulation(seed)
        try:
            simulation.run()
        except Exception:
            failed.append(seed)
            print(f"Seed {seed} fails:\n{traceback.format_exc(limit=-4)}", flush=True)
        seen += simulation.log.checker.seen + Counter(commits=len(simulation.log.commits))
        if count % 100 == 0:
            print(f"{count} seeds, {len(failed)} failed, {time.process_time():.0f} s of CPU", flush=True)
    print(", ".join(f"{count:,} {name}" for name, count in seen.most_common()))
    print(f"Failed: {failed}" if failed else "Every seed is clean.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1] if sys.argv[1:] else "1-10000"))
