from collections.abc import Iterator

import pytest

from moorage import Client
from tests.support.installation import Installation


@pytest.fixture(scope="package")
def installation() -> Iterator[Installation]:
    with Installation() as shared:
        yield shared.up("--cpu", "4", "--memory", "8Gi", "--gpus", "2")


@pytest.fixture
def client(installation: Installation) -> Iterator[Client]:
    with Client(home=installation.home) as client:
        yield client
