from contextlib import ExitStack

import pytest
from armada_client.armada import submit_pb2
from armada_client.client import ArmadaClient

from moorage_platform.home import Home
from tests.armada.clients import Blocking, JobSet
from tests.armada.puppet import Puppet
from tests.support.armada_jobs import channel_to
from tests.support.installation import Installation

QUEUE = "team-a"


@pytest.fixture(scope="package")
def installation():
    with Installation() as shared:
        yield shared.up("--cpu", "8", "--memory", "8Gi", "--ignore-images")


@pytest.fixture(scope="package")
def address(installation):
    return Home(installation.home).endpoints()["grpc"]


@pytest.fixture(scope="package")
def authorization(installation):
    return f"Bearer {Home(installation.home).token('api')}"


@pytest.fixture(scope="package")
def channel(address, authorization):
    with channel_to(address, authorization) as opened:
        ArmadaClient(opened).create_queue(submit_pb2.Queue(name=QUEUE, priority_factor=1))
        yield opened


@pytest.fixture
def client(channel):
    return ArmadaClient(channel)


@pytest.fixture
def jobs(client):
    job_set = JobSet(client, QUEUE)
    yield job_set
    job_set.close()
    client.cancel_jobset(QUEUE, job_set.name, [])


@pytest.fixture
def asynchronous(channel, address, authorization):
    blocking = Blocking(address, authorization)
    yield blocking
    blocking.close()


@pytest.fixture
def puppet(installation):
    with ExitStack() as stack:
        made = Puppet(installation)
        stack.callback(made.close)
        yield made
