"""Sweeps' parameters from the read model, each fetched and decoded once however many tasks are listed."""

from collections import OrderedDict
from collections.abc import Mapping

from moorage_core import limits
from moorage_platform.database import Connection, load_sql
from moorage_wire import model_pb2 as model

# As stored. Decoded, a table of short values takes several times as much.
CACHE_BYTES = 4 * limits.PARAMETER_BYTES
_OVERHEAD_BYTES = limits.KIB


class StoredSweeps:
    def __init__(self) -> None:
        self._cache: OrderedDict[int, tuple[model.JobSpec, int]] = OrderedDict()
        self._cached_bytes = 0

    async def read(self, connection: Connection, sizes: Mapping[int, int]) -> dict[int, model.JobSpec]:
        """The command and array of each sweep, given its first job and its stored size."""
        sweeps = {first: self._cache[first][0] for first in sizes if first in self._cache}
        if missing := [first for first in sizes if first not in sweeps]:
            for first, encoded in await connection.fetch(load_sql("moorage_api", "sweeps"), missing):
                sweeps[first] = model.JobSpec.FromString(encoded)
        for first, sweep in sweeps.items():
            self._remember(first, sweep, sizes[first] + _OVERHEAD_BYTES)
        return sweeps

    def _remember(self, first: int, sweep: model.JobSpec, size: int) -> None:
        if self._cache.pop(first, None) is None:
            self._cached_bytes += size
        self._cache[first] = sweep, size
        while self._cached_bytes > CACHE_BYTES:
            self._cached_bytes -= self._cache.popitem(last=False)[1][1]
