"""Finding nats-server and PostgreSQL."""

import dataclasses

import pytest

from moorage_cli.local import programs
from moorage_cli.local.private_postgres import PrivatePostgres
from moorage_cli.local.programs import MissingProgram

# Looks in no folder of the system, whatever is installed there.
NATS = dataclasses.replace(programs.NATS, folders=("test-bin",))


@pytest.fixture
def place_nats(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setenv("MOORAGE_PROGRAMS", str(tmp_path / "unpacked"))
    monkeypatch.delenv(NATS.variable, raising=False)

    def place(folder, version):
        program = tmp_path / folder / "nats-server"
        program.parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\necho nats-server: v{version}\n")
        program.chmod(0o755)
        return program

    return place


def test_an_old_server_on_path_gives_way_to_the_unpacked_one(place_nats):
    place_nats("path", "2.9.10")
    unpacked = place_nats("unpacked/nats-server/test-bin", "2.10.27")

    assert programs.find(NATS).path == unpacked


def test_with_only_an_old_server_the_error_names_it_and_a_command(place_nats):
    old = place_nats("path", "2.10.22")

    with pytest.raises(MissingProgram) as refusal:
        programs.find(NATS)

    assert f"needs nats-server 2.10.23 or later, but {old} is version 2.10.22" in str(refusal.value)
    assert "curl -fsSL" in str(refusal.value)


def test_a_named_program_is_never_swapped_for_another(place_nats, monkeypatch):
    place_nats("path", "2.11.0")
    monkeypatch.setenv(NATS.variable, str(place_nats("named", "2.9.10")))

    with pytest.raises(MissingProgram, match="Correct MOORAGE_NATS_SERVER"):
        programs.find(NATS)


def test_data_is_opened_only_by_the_major_version_that_wrote_it(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "PG_VERSION").write_text("99\n")

    with pytest.raises(MissingProgram, match="needs postgres 99, which wrote this home's data"):
        PrivatePostgres(tmp_path)
