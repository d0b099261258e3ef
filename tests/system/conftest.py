from collections.abc import Iterator
from pathlib import Path

import pytest

from moorage import Client
from tests.support.installation import Installation
from tests.system.workload import Workload


@pytest.fixture
def client(installation: Installation) -> Iterator[Client]:
    with Client(home=installation.home) as client:
        yield client


@pytest.fixture
def workload(client: Client, tmp_path: Path) -> Iterator[Workload]:
    with Workload(client, tmp_path) as workload:
        yield workload
