from contextlib import ExitStack, closing, contextmanager

import pytest
from anyio.from_thread import start_blocking_portal

from tests.executor.scripted import ControlPlane, Executor


@contextmanager
def _control_plane():
    with start_blocking_portal() as portal:
        plane = ControlPlane(portal)
        plane.up()
        try:
            yield plane
        finally:
            plane.down()


@pytest.fixture
def plane():
    with _control_plane() as plane:
        yield plane


@pytest.fixture
def new_executor(plane, tmp_path):
    """Makes executors that dial `plane` and are not yet started."""
    with ExitStack() as made:

        def make(*arguments, home="home", env=None):
            return made.enter_context(closing(Executor(plane, tmp_path / home, *arguments, env=env)))

        yield make


@pytest.fixture
def host(new_executor):
    executor = new_executor("host")
    executor.start()
    return executor


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A control plane with one host executor, for tests that only run jobs."""
    # Deep enough that the keeper's socket has a path longer than a socket address holds.
    home = tmp_path_factory.mktemp("shared") / ("long name " * 12)
    env = {"CLOUD_SECRET": "hidden", "LC_PAPER": "C", "CUDA_VISIBLE_DEVICES": "4,2,7"}
    with (
        _control_plane() as plane,
        closing(Executor(plane, home, "host", "--gpus", "3", env=env)) as executor,
    ):
        executor.start()
        yield plane
