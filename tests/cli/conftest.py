import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pytest

from tests.support.installation import Installation


@pytest.fixture
def start(installation: Installation) -> Iterator[Callable[..., subprocess.Popen[bytes]]]:
    """Starts `moorage ARGS` with pipes for its output, and leaves it running."""
    with ExitStack() as started:

        def start(*args: object, **options) -> subprocess.Popen[bytes]:
            options = {
                "stdout": subprocess.PIPE,
                "stderr": subprocess.PIPE,
                "env": installation.env,
                **options,
            }
            command = [*installation.command, *map(str, args)]
            process = started.enter_context(subprocess.Popen(command, cwd=installation.folder, **options))
            started.callback(process.kill)
            return process

        yield start
