"""Samples how busy the GPUs are, and shares that out among the attempts that hold them."""

import time
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio
import pynvml

from moorage_executor.ledger import Key

_PERIOD_SECONDS = 1.0
UNKNOWN = -1


@dataclass(slots=True)
class _Booking:
    gpus: Sequence[str]
    # What it requested. Attempts that share a device share its time in this proportion.
    weight: int
    busy_us: float | None = None
    # Since `recent` was last called: the seconds sampled, and those that its GPUs were busy.
    recent_seconds: float = 0.0
    recently_busy: float = 0.0


class GpuMeter:
    def __init__(self) -> None:
        self._bookings: dict[Key, _Booking] = {}

    def book(self, key: Key, gpus: Sequence[str], weight: int) -> None:
        self._bookings[key] = _Booking(gpus, max(weight, 1), None if gpus else 0)

    def settle(self, key: Key) -> int:
        """Unknown if it was never sampled, or was started by an earlier executor."""
        booking = self._bookings.pop(key, None)
        return UNKNOWN if booking is None or booking.busy_us is None else round(booking.busy_us)

    def recent(self) -> dict[Key, float]:
        """How many GPUs each attempt has kept busy since the last call, if it was sampled."""
        busy = {}
        for key, booking in self._bookings.items():
            if booking.recent_seconds:
                busy[key] = booking.recently_busy / booking.recent_seconds
                booking.recent_seconds = booking.recently_busy = 0.0
        return busy

    async def run(self, running: Container[Key]) -> None:
        try:
            await anyio.to_thread.run_sync(pynvml.nvmlInit, abandon_on_cancel=True)
        except pynvml.NVMLError:
            return
        while True:
            began = time.monotonic()
            await anyio.sleep(_PERIOD_SECONDS)
            await self.sample(running, time.monotonic() - began)

    async def sample(self, running: Container[Key], seconds: float) -> None:
        holders = [booking for key, booking in self._bookings.items() if booking.gpus and key in running]
        weights: Counter[str] = Counter()
        for booking in holders:
            weights.update(dict.fromkeys(booking.gpus, booking.weight))
        busy = await anyio.to_thread.run_sync(busy_fractions, weights, abandon_on_cancel=True)
        for booking in holders:
            if all(gpu in busy for gpu in booking.gpus):
                share = sum(busy[gpu] * booking.weight / weights[gpu] for gpu in booking.gpus)
                booking.busy_us = (booking.busy_us or 0) + share * seconds * 1e6
                booking.recent_seconds += seconds
                booking.recently_busy += share * seconds


def busy_fractions(gpus: Iterable[str]) -> dict[str, float]:
    """Leaves out those that do not tell, such as MIG instances."""
    busy = {}
    for gpu in gpus:
        with suppress(pynvml.NVMLError):
            if gpu.isdigit():
                handle = pynvml.nvmlDeviceGetHandleByIndex(int(gpu))
            else:
                handle = pynvml.nvmlDeviceGetHandleByUUID(gpu)
            busy[gpu] = pynvml.nvmlDeviceGetUtilizationRates(handle).gpu / 100
    return busy
