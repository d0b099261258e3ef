"""Stores a backup of the story: `just fixture [NAME]`. Once a release is out, add one and replace none."""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

from moorage_api.read_model import ReadModel
from moorage_cli.operations.backing_up import back_up
from moorage_core import limits
from moorage_core.verbs import ALL_RIGHTS
from moorage_ingester.service import serve
from moorage_platform import snapshots
from moorage_platform.auth import Caller, Unfollowed, caller
from moorage_platform.bus import connect
from moorage_platform.log import LogWriter
from moorage_platform.settings import Settings
from moorage_platform.specs import SpecStore
from moorage_platform.uploads import UploadStore
from moorage_wire.files_pb2 import Upload, UploadPart
from tests.formats.facts import UPLOAD, UPLOAD_SHA256, facts_of
from tests.formats.story import Story
from tests.ingester.publishing import running
from tests.ingester.reading import all_jobs
from tests.support.servers import NatsServer, PostgresServer


async def store(story: Story, settings: Settings, file: Path) -> None:
    async with connect(settings, "fixture") as bus:
        for block in story.blocks:
            await SpecStore(bus).write(block)
        for position, commit in enumerate(story.log, 1):
            await LogWriter(bus).append(position, commit.SerializeToString())
        await UploadStore(bus).put(UploadPart(sha256=UPLOAD_SHA256, draft="0" * 16, data=UPLOAD))
        await UploadStore(bus).keep(Upload(sha256=UPLOAD_SHA256, draft="0" * 16, parts=1))
        for snapshot in story.snapshots:
            await snapshots.save(bus, *snapshot)
        async with running(serve, settings), ReadModel.open(settings.database_url, bus.incarnation) as model:
            await model.reach(len(story.log))
            facts = facts_of(story.state, await all_jobs(model))
    await back_up(settings, file.with_suffix(".zip"), history=True)
    file.with_suffix(".zip").chmod(0o644)
    file.with_suffix(".json").write_text(json.dumps(facts, indent=1) + "\n")


def main(name: str = f"format-{limits.FORMAT_VERSION}") -> None:
    caller.set(Caller("fixture", (), ALL_RIGHTS, Unfollowed()))
    story = Story()
    with (
        tempfile.TemporaryDirectory() as folder,
        NatsServer(Path(folder)) as nats,
        PostgresServer(Path(folder)) as postgres,
    ):
        settings = Settings(nats_url=nats.url, nats_token=nats.token, database_url=postgres.url)
        asyncio.run(store(story, settings, Path(__file__).with_name(name)))
    print(f"Wrote tests/formats/{name}.zip and .json: {len(story.log)} commits.")


if __name__ == "__main__":
    main(*sys.argv[1:])
