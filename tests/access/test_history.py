"""What each user gets from the read model, also of jobs that the scheduler has forgotten."""

from types import SimpleNamespace

import pytest

from moorage_api.access_copy import AccessCopy
from moorage_api.lookup import Lookup
from moorage_api.read_model import ReadModel
from moorage_core import columns, limits, snapshot
from moorage_core.errors import NotFound, PermissionDenied
from moorage_ingester.projection import Projection
from moorage_platform import snapshots
from moorage_platform.auth import Caller, Unfollowed, caller
from moorage_platform.bus import connect
from moorage_wire import access_pb2 as access
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from tests.ingester.histories import History, a_spec
from tests.ingester.publishing import replayed
from tests.ingester.reading import all_jobs

pytestmark = pytest.mark.anyio


@pytest.fixture
async def stored(database_url):
    """Projects a history, and has the user `a` call, who watches the given queues."""
    before = caller.get()
    async with (
        Projection.open(database_url, "one") as projection,
        ReadModel.open(database_url, "one") as read_model,
    ):

        async def store(history, *watched):
            await history.project(projection)
            follower = Unfollowed()
            watching = model.Permission(subjects=[model.Subject(user="a")], verbs=[model.VERB_WATCH])
            for name in watched:
                follower.state.queues.save(
                    model.Queue(name=name, access=model.Access(permissions=[watching]))
                )
            caller.set(Caller("a", (), (), follower))
            return read_model

        yield store
    caller.set(before)


async def test_a_watcher_sees_labels_but_no_variables(stored):
    history = History()
    for user, queue in (("a", "default"), ("bob", "open"), ("bob", "default")):
        history.submit(a_spec(queue=queue, env={"KEY": "secret"}, labels={"team": "x"}), user=user)
    listed = await all_jobs(await stored(history, "open"))
    assert [(job.id, job.spec_withheld, len(job.spec.env), len(job.spec.labels)) for job in listed] == [
        (2, True, 0, 1),
        (1, False, 1, 1),
    ]


async def test_forgotten_jobs_are_as_hidden_as_the_others(stored):
    history = History()
    [own], [watched] = (
        history.submit(a_spec("old"), user="a"),
        history.submit(a_spec(queue="open"), user="bob"),
    )
    [hidden] = history.submit(a_spec("old"), user="bob")
    history.submit(a_spec("secret"), user="bob")

    async def inspect(selection, *_):
        """As a scheduler that remembers none of them."""
        numbers = [int(one) for one in selection.jobs if one.isdigit()]
        first, count = (columns.pack(values, columns.I8) for values in (numbers, [1] * len(numbers)))
        names = [one for one in selection.jobs if not one.isdigit()]
        return 1, commands.Inspection(
            forgotten=commands.Ranges(first=first, count=count), unknown_names=names
        )

    lookup = Lookup(SimpleNamespace(inspect=inspect), await stored(history, "open"))

    async def find(*jobs, verb=model.VERB_WATCH):
        return (await lookup.find(model.Selection(jobs=map(str, jobs)), verb=verb)).ranges()

    assert await find("old", verb=model.VERB_READ) == [(own, 1)]
    assert await find(own, watched) == [(own, 1), (watched, 1)]
    with pytest.raises(PermissionDenied):
        await find(own, watched, verb=model.VERB_READ)
    for jobs in ([own, hidden], ["secret"]):
        with pytest.raises(NotFound):
            await find(*jobs)


async def test_the_api_reads_its_users_from_the_start_of_a_snapshot(settings, monkeypatch):
    monkeypatch.setattr(snapshots, "_CHUNK_BYTES", limits.KIB)
    history = History()
    history.commit(log.Event(actor="admin", user_saved=access.User(name="a")))
    history.submit(a_spec(tasks=20_000))
    state = replayed(history)
    async with connect(settings, "test") as bus:
        await snapshots.save(bus, state.position, state.time_us, snapshot.capture(state))
        copy = (await AccessCopy.load(bus)).state
    assert (copy.position, list(copy.directory.users), copy.jobs.size) == (state.position, ["a"], 0)
