"""Reports this machine's load as that of a node: python ops/example_collector.py NODE [--once]

A start for a collector of your own, such as one that reads Prometheus. It finds Moorage as an executor does.
"""

import argparse
import asyncio
import sys
from contextlib import closing

import psutil

from moorage_core.errors import MoorageError
from moorage_platform.home import executor_target
from moorage_platform.rpc_client import CALL_FAILURES, as_error, credentials, open_channel
from moorage_wire.executor_grpc import ExecutorsStub
from moorage_wire.load_pb2 import LoadSamples, ReportLoadRequest


def measure(node: str, seconds: float) -> LoadSamples:
    cpu, memory = psutil.cpu_percent(seconds) / 100, psutil.virtual_memory().percent / 100
    return LoadSamples(node=[node], node_cpu=[cpu], node_memory=[memory])


async def report(samples: LoadSamples) -> None:
    target = executor_target()
    try:
        with closing(open_channel(target)) as channel:
            request = ReportLoadRequest(samples=samples)
            reply = await ExecutorsStub(channel).ReportLoad(request, metadata=credentials(target), timeout=20)
    except CALL_FAILURES as failure:
        raise as_error(failure, target) from None
    if reply.unknown_nodes:
        raise MoorageError(f"Moorage has no node {', '.join(reply.unknown_nodes)}. See `moorage nodes`.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("node")
    parser.add_argument("--once", action="store_true")
    options = parser.parse_args()
    while True:
        try:
            asyncio.run(report(measure(options.node, 0.2 if options.once else 10)))
        except MoorageError as error:
            if options.once:
                sys.exit(str(error))
            print(error, file=sys.stderr)
        if options.once:
            return


if __name__ == "__main__":
    main()
