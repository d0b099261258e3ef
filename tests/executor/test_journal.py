import pytest

from moorage_core import limits
from moorage_core.errors import Conflict
from moorage_executor.keeper.journal import Journal
from moorage_executor.keeper.messages import Attempt


def an_attempt(job, **fields):
    return Attempt((job, 1), **{"mark": 1 << 61, "grace_seconds": 0, "traceparent": "", "tick": 0, **fields})


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path / "journal")
    journal.rewrite()
    return journal


def test_a_record_torn_at_any_byte_spares_the_earlier_ones(journal, tmp_path):
    journal.commit([an_attempt(1)])
    intact = len((tmp_path / "journal").read_bytes().rstrip(b"\0"))
    journal.commit([an_attempt(2, detail="é")])
    whole = (tmp_path / "journal").read_bytes().rstrip(b"\0")
    for length in range(intact, len(whole) - 1):
        (tmp_path / "torn").write_bytes(whole[:length] + b"\0" * 50)
        assert list(Journal(tmp_path / "torn").attempts) == [(1, 1)]


def test_the_file_stays_small_and_keeps_what_is_not_forgotten(journal, tmp_path):
    journal.commit([kept := an_attempt(0)])
    for job in range(1, 40):
        journal.commit([an_attempt(job, detail="x" * 100_000)])
        journal.forget([(job, 1)])
    kept.pid = 42
    journal.note(kept)
    reread = Journal(tmp_path / "journal")
    assert (reread.attempts, reread.header) == ({(0, 1): kept}, journal.header)
    assert (tmp_path / "journal").stat().st_size < 2 * limits.MIB


@pytest.mark.parametrize(("content", "words"), [('{"format": 99}\n', "format 99"), ("", "damaged")])
def test_an_unreadable_journal_is_refused(tmp_path, content, words):
    (tmp_path / "journal").write_text(content)
    with pytest.raises(Conflict, match=words):
        Journal(tmp_path / "journal")
