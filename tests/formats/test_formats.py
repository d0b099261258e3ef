"""Every build must open each stored backup: its log, specs, snapshot and database."""

import json
from contextlib import aclosing
from pathlib import Path

import pytest

from moorage_api.read_model import ReadModel
from moorage_cli.operations import restoring
from moorage_core import limits, snapshot
from moorage_core.apply import apply
from moorage_core.errors import Conflict
from moorage_core.leader import Leader
from moorage_core.state import State
from moorage_ingester.service import serve
from moorage_platform.bus import SNAPSHOTS, SPECS, connect
from moorage_platform.log import LogWriter, read_commits
from moorage_platform.snapshots import load_state
from moorage_platform.specs import SpecStore
from moorage_platform.uploads import UploadStore
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from tests.formats.facts import UPLOAD, UPLOAD_SHA256, facts_of
from tests.ingester.publishing import running
from tests.ingester.reading import all_jobs, run_sql

pytestmark = pytest.mark.anyio

FIXTURES = sorted(Path(__file__).parent.glob("*.zip"), key=lambda file: file.stem)
assert FIXTURES, "Run `just fixture`."


async def commits_of(bus, end):
    commits = []
    async with aclosing(read_commits(bus, 0)) as batches:
        while len(commits) < end:
            commits += [commit for _, commit in await anext(batches)]
    return commits[:end]


async def listed(settings, bus):
    async with running(serve, settings), ReadModel.open(settings.database_url, bus.incarnation) as model:
        await model.reach(await bus.log_end())
        return await all_jobs(model)


@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: file.stem)
async def test_a_stored_backup_opens_and_means_what_it_did(settings, file):
    facts = json.loads(file.with_suffix(".json").read_text())
    with restoring.opened(file) as (archive, manifest):
        await restoring.restore(settings, archive, manifest, None)
    async with connect(settings, "test") as bus:
        commits, replayed, loaded = await commits_of(bus, manifest.position), State(), await load_state(bus)
        assert 0 < loaded.position < len(commits)
        for state in (replayed, loaded):
            for commit in commits[state.position :]:
                apply(state, commit)
        assert snapshot.capture(loaded) == snapshot.capture(replayed)
        assert facts_of(loaded, await listed(settings, bus)) == facts
        assert [part async for part in UploadStore(bus).read(UPLOAD_SHA256)] == [UPLOAD]
        # The database again, from the log and the specs alone.
        await run_sql(settings.database_url, "DROP SCHEMA moorage CASCADE")
        assert facts_of(replayed, await listed(settings, bus)) == facts

    leader = Leader(loaded)
    [reply] = leader.step([commands.Command(actor="ada", get_status=api.GetStatusRequest())], 0).replies
    assert not commands.Reply.FromString(reply).status.policy_error
    if file == FIXTURES[-1]:
        stored = {event.WhichOneof("fact") for commit in commits for event in commit.events}
        known = {field.name for field in log.Event.DESCRIPTOR.oneofs_by_name["fact"].fields}
        missing = sorted(known - stored)
        assert not missing, "Add a scene with each to tests/formats/story.py, and run `just fixture`."


async def test_a_newer_format_is_refused_wherever_it_is_met(settings):
    newer = limits.FORMAT_VERSION + 1
    async with connect(settings, "test") as bus:
        await LogWriter(bus).append(1, log.Commit(format=newer).SerializeToString())
        for stream, message in ((SPECS, log.SpecBlock), (SNAPSHOTS, log.SnapshotChunk)):
            await bus.jetstream.publish(bus.stream_subject(stream), message(format=newer).SerializeToString())
        for reading in (commits_of(bus, 1), SpecStore(bus).read(1), load_state(bus)):
            with pytest.raises(Conflict, match=f"has format {newer}.*Upgrade Moorage"):
                await reading
