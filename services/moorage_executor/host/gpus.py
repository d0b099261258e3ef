"""Finds the NVIDIA GPUs that this process may offer."""

import logging
import os
from itertools import count, islice
from typing import NamedTuple

import pynvml

from moorage_core.gpu_models import short_model

log = logging.getLogger(__name__)


class Gpus(NamedTuple):
    # What CUDA_VISIBLE_DEVICES calls each, in the order of the bits in a lease's device mask.
    ids: list[str]
    # Empty unless all are known to be of one model.
    model: str


class _Device(NamedTuple):
    uuid: str
    name: str


def find_gpus(wanted: int | None) -> Gpus:
    """All that are visible, or exactly `wanted`."""
    installed = _installed() if wanted != 0 else {}
    visible = _visible(installed, take_on_trust=wanted is not None and not installed)
    ids = list(visible)[:wanted]
    models = {short_model(device.name) for gpu in ids if (device := visible[gpu])}
    if len(models) > 1:
        log.warning("The GPUs differ (%s), so the node gets no gpu-model label.", ", ".join(sorted(models)))
    # Made-up devices get numbers that no real one has, so that a hidden GPU stays hidden.
    spare = (str(index) for index in count(max(installed, default=-1) + 1) if str(index) not in visible)
    return Gpus(
        [*ids, *islice(spare, (wanted or len(ids)) - len(ids))], models.pop() if len(models) == 1 else ""
    )


def _installed() -> dict[int, _Device]:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        if error.value not in (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED):
            log.warning("Cannot look for GPUs: %s. Check nvidia-smi, or give --gpus.", error)
        return {}
    devices = {}
    try:
        for index in range(pynvml.nvmlDeviceGetCount()):
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            devices[index] = _Device(pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetName(handle))
    except pynvml.NVMLError as error:
        # CUDA may number the later ones otherwise, so they cannot be named safely.
        log.warning("GPU %d and those after it are not offered: %s. Check nvidia-smi.", len(devices), error)
    finally:
        pynvml.nvmlShutdown()
    return devices


def _visible(installed: dict[int, _Device], take_on_trust: bool) -> dict[str, _Device | None]:
    """Reads our own CUDA_VISIBLE_DEVICES as CUDA does: up to the first entry that names no device."""
    by_index: dict[str, _Device | None] = {str(index): device for index, device in installed.items()}
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return by_index
    visible: dict[str, _Device | None] = {}
    for entry in map(str.strip, listed.split(",")):
        by_uuid = [d for d in installed.values() if entry.startswith("GPU-") and d.uuid.startswith(entry)]
        device = by_uuid[0] if len(by_uuid) == 1 else by_index.get(entry)
        trusted = entry.startswith("MIG-") or (
            take_on_trust and (entry.isdigit() or entry.startswith("GPU-"))
        )
        if not (device or trusted) or (device and device in visible.values()):
            break
        visible[entry] = device
    return visible
