"""What jobs write of their chunks, on its way to the scheduler."""

import os
from collections import deque

import pytest

from moorage import InvalidInput, declare_chunk
from moorage_core import limits
from moorage_executor.files.declared import declared_by, declared_in
from moorage_executor_api.batches import merge_reports
from moorage_platform.chunk_files import CHUNKS_FILE, format_inputs, parse_inputs
from moorage_wire.data_pb2 import Chunk, Chunks
from moorage_wire.executor_pb2 import Reports


@pytest.mark.parametrize(
    "text",
    [
        "a b,2048\nc,1,n2\n",
        "\ufeffa b, 2Ki\r\n\r\n# the other\r\nc,1.0,n2",
        "a b\t2048\nc\t1\tn2\n",
        '"Node";"Size";"Name"\n;2048;a b\nn2;1;c\n',
        "name,size,node\na b,2048,\nname,size,node\nc,1,n2\n",
    ],
)
def test_a_declaration_reads_alike_however_it_was_saved(text):
    assert declared_by(text.encode()) == Chunks(
        chunks=[Chunk(name="a b", size=2048), Chunk(name="c", size=1, node="n2")]
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a 12\n", "line 1: 'a 12' has no size"),
        (b"a,1\nb,-1\n", "line 2: size: '-1'"),
        (b"a,8.000\n", "thousands"),
        (b"a,1\nb,2\ntotal,3\n", "'total' looks like a row of sums"),
        (b"name,node\na,n1\n", "line 1: the header lacks the column size"),
        (b",1\n", "line 1: name"),
        (b"a,1,n,e,extra\n", "more values than columns"),
        (b"\xff,1\n", "not UTF-8"),
        (b"a,1\n" * 3 * limits.CHUNKS_PER_JOB, "too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_declaration_says_what_is_wrong(content, words):
    assert words in declared_by(content).error


def test_the_sdk_appends_what_the_executor_reads(tmp_path, monkeypatch):
    assert declared_in(str(tmp_path)) is None
    monkeypatch.setenv("MOORAGE_SANDBOX", str(tmp_path))
    names = ["a|b|c|d;e;f;g", 'ü "x", y', "sum"]
    for name in names:
        declare_chunk(name, "1k", node="n1")
    assert declared_in(str(tmp_path)).chunks == [Chunk(name=name, size=1000, node="n1") for name in names]
    with pytest.raises(InvalidInput, match="no file 'missing'"):
        declare_chunk("missing")


def test_only_a_regular_file_inside_the_sandbox_is_read(tmp_path):
    (tmp_path / "outside").write_text("private,text\n")
    for name in ("linked", "piped"):
        (tmp_path / name).mkdir()
    (tmp_path / "linked" / CHUNKS_FILE).symlink_to(tmp_path / "outside")
    os.mkfifo(tmp_path / "piped" / CHUNKS_FILE)
    assert "leads out of" in declared_in(str(tmp_path / "linked")).error
    assert "not a regular file" in declared_in(str(tmp_path / "piped")).error


def test_a_rank_reads_back_what_it_was_told():
    told = [
        Chunk(name='a,"b"', size=3, node="n", executor="e", source="7", distance="rack"),
        Chunk(name="c", lost=True),
    ]
    assert parse_inputs(format_inputs(told).decode()) == told


def test_chunks_stay_with_their_job_when_reports_are_merged():
    batches = deque(Reports(job=[job, job + 1], chunks={1: Chunks(error=str(job + 1))}) for job in (1, 3))
    merged = merge_reports(batches)
    assert {merged.job[entry]: one.error for entry, one in merged.chunks.items()} == {2: "2", 4: "4"}
