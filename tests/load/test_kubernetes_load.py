"""Samples from metrics.k8s.io, served by a stand-in for the API server."""

import ssl
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_executor.kubernetes.access import Access
from moorage_executor.kubernetes.api import open_api
from moorage_executor.kubernetes.attempts import Attempt
from moorage_executor.kubernetes.fleet import Fleet
from moorage_executor.kubernetes.load_meter import LoadMeter
from moorage_executor.kubernetes.marks import Mark
from moorage_executor.sampling import Use

pytestmark = pytest.mark.anyio

LISTS = {
    "nodes": [
        {"metadata": {"name": "a"}, "window": "20s", "usage": {"cpu": "2000000000n", "memory": "1048576Ki"}},
        {"metadata": {"name": "unselected"}, "usage": {"cpu": "1", "memory": "1Gi"}},
    ],
    "pods": [
        {
            "metadata": {"name": "job-7", "namespace": namespace},
            "containers": [{"name": "x", "usage": {"cpu": cpu, "memory": "1Mi"}} for cpu in cpus],
        }
        for namespace, cpus in (("jobs", ["250m", "500000u"]), ("elsewhere", ["9"]))
    ],
}


@asynccontextmanager
async def a_meter(served, guest=False):
    asked = []

    async def answer(request):
        asked.append((request.match_info["resource"], dict(request.query)))
        if not served or request.headers["Accept"] != "application/json":
            raise web.HTTPNotFound
        return web.json_response({"items": LISTS[request.match_info["resource"]]})

    app = web.Application()
    app.router.add_get("/apis/metrics.k8s.io/v1beta1/{resource}", answer)
    fleet, attempt = Fleet("east", "default", needs_image=False), Attempt(Mark((7, 2), 0, guest), "")
    capacity = {"cpu": {"string": "8"}, "memory": {"string": "2Gi"}}
    fleet.see_node(core.Node(metadata={"name": "a"}, status={"capacity": capacity}))
    attempt.see(core.Pod(metadata={"name": "job-7", "namespace": "jobs"}))
    attempt.started_us = 1
    async with TestServer(app) as server:
        access = Access(f"http://{server.host}:{server.port}", ssl.create_default_context(), str)
        async with open_api(access) as api:
            yield LoadMeter("east", api, fleet.capacity_of, lambda: [attempt]), asked


@pytest.mark.parametrize(
    ("guest", "query"), [(False, {"labelSelector": "moorage/executor=east"}), (True, {})]
)
async def test_nodes_are_fractions_and_pods_the_sum_of_their_containers(guest, query):
    async with a_meter(served=True, guest=guest) as (meter, asked):
        assert await meter.sample() == ({"a": Use(0.25, 0.5)}, {(7, 2): Use(0.75, 2 << 20)})
        assert asked == [("nodes", {}), ("pods", query)]


async def test_a_cluster_without_metrics_gives_no_samples_and_is_left_alone():
    async with a_meter(served=False) as (meter, asked):
        assert await meter.sample() == await meter.sample() == ({}, {})
        assert len(asked) == 1
