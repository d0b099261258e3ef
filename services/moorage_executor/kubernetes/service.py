"""Assembles the Kubernetes executor."""

import logging
from dataclasses import dataclass
from pathlib import Path

import anyio
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_executor.host.retention import remove_old_shards
from moorage_executor.kubernetes.access import Access
from moorage_executor.kubernetes.api import open_api
from moorage_executor.kubernetes.fleet import Fleet
from moorage_executor.kubernetes.load_meter import LoadMeter
from moorage_executor.kubernetes.pod_runner import PodRunner
from moorage_executor.kubernetes.settings import Settings
from moorage_executor.kubernetes.watching import Watch
from moorage_executor.lease_stream import LeaseStream
from moorage_executor.ledger import Ledger
from moorage_executor.state_folder import claim_state_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class KubernetesOptions:
    name: str
    access: Access
    settings: Settings
    state: Path
    pool: str
    node_selector: str


async def run_kubernetes(options: KubernetesOptions) -> None:
    name, settings, state = options.name, options.settings, options.state
    claim_state_folder(state, passable=False)
    fleet, ledger = Fleet(name, options.pool, needs_image=not settings.default_image), Ledger()
    async with open_api(options.access) as api:
        runner = PodRunner(name, api, settings, fleet, state, ledger)
        nodes = Watch(api, core.Node, fleet.see_node, fleet.lose_node, options.node_selector)
        pods = Watch(api, core.Pod, runner.see, runner.lose)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(nodes.run)
                tasks.start_soon(pods.run)
                await nodes.listed.wait()
                await pods.listed.wait()
                runner.adopt()
                offered, _ = fleet.take_changes()
                log.info("Offering %d nodes of %s.", len(offered), options.access.server)
                stream = LeaseStream(
                    name, offered, runner, ledger, LoadMeter(name, api, fleet.capacity_of, runner.attempts)
                )
                tasks.start_soon(fleet.keep_offering, stream.change_nodes)
                tasks.start_soon(runner.guests.run)
                tasks.start_soon(remove_old_shards, state, lambda: set(map(runner.sandboxes.shard, ledger)))
                await stream.run()
        finally:
            with anyio.CancelScope(shield=True):
                await runner.close()
