import json

import pytest
from click.testing import CliRunner

from moorage_cli.main import moorage


class Simulate:
    """`moorage simulate` in this process, in a folder of its own."""

    def run(self, *arguments, env=None):
        return CliRunner().invoke(
            moorage, ["simulate", *map(str, arguments)], env=env, catch_exceptions=False
        )

    def text(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def json(self, *arguments, **options):
        return json.loads(self.text(*arguments, "--json", **options))

    def refusal(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert (result.exit_code, result.stdout) == (2, "")
        return result.stderr


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Simulate()
