from collections.abc import Iterator

import pytest

from moorage import Client
from tests.support.installation import Installation


@pytest.fixture
def client(installation: Installation) -> Iterator[Client]:
    with Client(home=installation.home) as client:
        yield client
