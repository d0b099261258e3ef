"""An executor that is root reads on behalf of jobs that are not."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from moorage_executor.files.confined import Confinement, Refused, reopen
from moorage_executor.files.rights import rights_of
from moorage_executor.keeper.messages import Account

pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="Only root can make files of other owners.")

ADA = Account("ada", 54_321, 54_321, [54_322])


def read(confinement: Confinement, path: bytes) -> bytes:
    with confinement.locate(path) as located, reopen(located) as file:
        return os.read(file, 100)


def test_a_hard_link_to_another_owners_file_is_refused(tmp_path):
    sandbox = tmp_path / "sandbox"
    sandbox.mkdir()
    (tmp_path / "roots").write_text("secret")
    (sandbox / "linked").hardlink_to(tmp_path / "roots")
    (sandbox / "own").write_text("own")
    for path in (sandbox, sandbox / "own"):
        os.chown(path, ADA.uid, ADA.gid)
    confinement = Confinement(os.fsencode(sandbox), owner=ADA.uid)

    assert read(confinement, b"own") == b"own"
    with pytest.raises(Refused, match="another user"):
        read(confinement, b"linked")


@pytest.fixture
def open_folder():
    """pytest's own folders are closed to other accounts."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name).resolve()


def test_one_thread_reads_with_an_accounts_rights_and_groups(open_folder):
    for name, group in [("roots", 0), ("teams", ADA.groups[0])]:
        (open_folder / name).write_text(name)
        (open_folder / name).chmod(0o640)
        os.chown(open_folder / name, 0, group)
    confinement = Confinement(os.fsencode(open_folder))

    with ThreadPoolExecutor(1) as other:
        other.submit(os.getpid).result()
        with rights_of(ADA):
            assert read(confinement, b"teams") == b"teams"
            with pytest.raises(PermissionError):
                read(confinement, b"roots")
            assert other.submit(read, confinement, b"roots").result() == b"roots"
    assert read(confinement, b"roots") == b"roots"


def test_an_open_folder_within_a_closed_one_stays_out_of_reach(open_folder, monkeypatch):
    (open_folder / "closed").mkdir(0o700)
    (inner := open_folder / "closed" / "open").mkdir(0o755)
    (inner / "a").write_text("a")
    monkeypatch.chdir(inner)

    for root in (os.fsencode(inner), b"/proc/%d/cwd" % os.getpid()):
        with rights_of(ADA), pytest.raises((FileNotFoundError, NotADirectoryError)):
            read(Confinement(root), b"a")
