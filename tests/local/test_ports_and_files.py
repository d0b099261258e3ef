"""Ports, logs and the registry of processes."""

import os
import socket
from contextlib import ExitStack

from moorage_cli.local import processes, registry
from moorage_cli.local.files import LOG_BYTES, Log, logs_folder
from moorage_cli.local.ports import LOOPBACK, reserve_port
from moorage_cli.local.registry import Entry
from moorage_platform.home import Home


def test_a_port_gives_way_while_someone_listens_and_is_taken_once_free():
    with ExitStack() as held:
        with socket.create_server((LOOPBACK, 0)) as stranger:
            port = stranger.getsockname()[1]
            assert reserve_port(held, port) != port
        assert reserve_port(held, port) == port


def test_a_reserved_port_is_kept_from_other_homes_but_not_from_its_server():
    with ExitStack() as held:
        port = reserve_port(held)
        assert reserve_port(held, port) != port
        with socket.create_server((LOOPBACK, port)) as server:
            assert server.getsockname()[1] == port


def test_a_log_stays_bounded_and_keeps_its_newest_lines(tmp_path):
    home = Home(tmp_path)
    logs_folder(home).mkdir()
    log = Log(home, "chatty")

    for number in range(10):
        log.append(b"x" * (LOG_BYTES // 3) + b"\nline %d\n" % number)

    assert [file.stat().st_size <= LOG_BYTES for file in logs_folder(home).iterdir()] == [True, True]
    assert log.tail().endswith("line 9")


def test_a_stranger_with_a_recorded_pid_is_neither_listed_nor_killed(tmp_path):
    home = Home(tmp_path)
    registry.write(home, {"api": Entry.of("api", os.getpid())})
    assert processes(home) == [{"name": "api", "pid": os.getpid()}]

    registry.write(home, {"api": Entry("api", os.getpid(), birth="an earlier boot/1", exits=0)})

    assert processes(home) == []
    registry.end_leftovers(home)
    assert registry.read(home) == {}
