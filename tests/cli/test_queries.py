"""Labels, searching, counting and the other questions about stored jobs, on a real installation."""

import asyncio

import pytest

from moorage import AsyncClient, Client, Gang, InvalidInput, JobSpec
from moorage_platform.home import Home
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from tests.support.waiting import wait_until


@pytest.fixture
def client(installation):
    with Client(home=installation.home) as client:
        yield client


def unplaceable(name="", **fields):
    return JobSpec(["true"], name=name, cpu=999, **fields)


def call(method, request, **target):
    """For what the SDK has no method for."""

    async def ask():
        async with AsyncClient(**target) as client:
            return await client._connection.call(lambda stub: getattr(stub, method), request)

    return asyncio.run(ask())


def test_labels_come_from_flags_and_files_and_jobs_are_counted_by_them(installation, client, tmp_path):
    flags = "--detach", "--cpu=999", "--label", "team=<b>a=b</b>", "--label", "tier="
    first = installation.json("run", *flags, "--", "true")["first"]
    file = tmp_path / "jobs.yaml"
    file.write_text(
        "defaults: {cpu: 999, labels: {team: vision, tier: 1}}\n"
        "jobs:\n"
        "  - {command: 'true', array: 0-2, labels: {tier: 2}}\n"
    )
    installation.cli("submit", file, "--label", "source=file")
    assert "team=<b>a=b</b> tier=" in installation.cli("job", first).stdout
    assert client.jobs(limit=1)[0].labels == {"source": "file", "team": "vision", "tier": "2"}

    client.cancel(first + 1)
    table = installation.cli("jobs", "--label", "tier", "--group-by", "label:team").stdout
    assert [line.split() for line in table.splitlines()] == [
        ["TEAM", "JOBS", "QUEUED", "CANCELLED"],
        ["vision", "3", "2", "1"],
        ["<b>a=b</b>", "1", "1"],
    ]
    [row] = installation.cli("jobs", "--fold", "--label", "team=vision").stdout.splitlines()[1:]
    assert row.startswith(f"{first + 1}-{first + 3}  2 queued, 1 cancelled")


def test_a_search_is_sorted_and_a_gang_shares_its_labels(installation, client):
    gang = Gang([unplaceable("Needle-b", labels={"a": "1"}), unplaceable(labels={"role": "worker"})])
    client.submit_many([gang, unplaceable("hay"), unplaceable("needle-a"), JobSpec(["needles"], cpu=999)])
    found = installation.json("jobs", "--search", "NEEDLE", "--sort", "-name")
    assert [(job["name"], job["labels"]) for job in found] == [
        ("", {}),
        ("Needle-b", {"a": "1", "role": "worker"}),
        ("Needle-b", {"a": "1"}),
        ("needle-a", {}),
    ]
    assert client.count_jobs(search="needle", since="1h")[0].jobs == 4
    assert client.count_jobs(search="needle", until="1h")[0].jobs == 0


def test_a_folded_sweep_shows_its_command_as_it_was_typed(installation, client):
    sweep = installation.json("sweep", "--detach", "--cpu=999", "--grid", "n=1,2", "--", "echo", "{n}")["id"]
    assert [job.command for job in client.jobs(search=sweep, fold=True)] == ["echo '{n}'"]
    assert [job.command for job in client.jobs(search=sweep)] == ["echo 2", "echo 1"]


def test_a_queue_includes_those_below_it(client):
    for name, parent in (("top", ""), ("middle", "top"), ("leaf", "middle"), ("twig", "top")):
        client.create_queue(name, parent=parent)
    jobs = client.submit_many(
        [JobSpec(["true"], cpu=0.1, queue=name) for name in ("leaf", "twig", "default")]
    )
    client.wait(*jobs)
    assert [job.queue for job in client.jobs(queue="top")] == ["twig", "leaf"]
    assert [job.queue for job in client.jobs(queue="middle")] == ["leaf"]
    assert {row.queue for row in client.usage(queue="top")} == {"leaf", "twig"}


def test_a_label_selects_just_its_jobs_for_a_change(installation, client):
    running = client.submit(JobSpec(["sh", "-c", "echo up; exec sleep 600"], labels={"doomed": "yes"}))
    queued, spared = client.submit_many([unplaceable(labels={"doomed": word}) for word in ("yes", "no")])
    assert next(client.logs(running, follow=True)) == b"up\n"
    assert client.cancel(labels={"doomed": "nobody"}).cancelled == 0
    assert client.hold(spared, running, labels="doomed=no").changed == 1
    assert installation.cli("cancel", "--label", "doomed=yes").stdout == "2 cancelled.\n"
    assert [job.state for job in client.jobs(running, queued, spared)] == ["queued", "cancelled", "cancelled"]
    assert installation.json("retry", queued.id, "--label", "doomed")["changed"] == 1


@pytest.mark.parametrize(
    ("field", "ask"),
    [
        ("labels", lambda client: client.submit(unplaceable(labels={"no spaces": "x"}))),
        ("labels.a", lambda client: client.submit(unplaceable(labels={"a": "two\nlines"}))),
        ("labels.a", lambda client: client.submit(unplaceable(labels={"a": 1}))),
        ("sort", lambda client: client.jobs(sort="size")),
        ("by", lambda client: client.count_jobs(by="label:")),
        ("colour", lambda client: client.jobs(colour="red")),
    ],
)
def test_bad_input_is_refused_by_field(client, field, ask):
    with pytest.raises(InvalidInput, match=f"^{field}: "):
        ask(client)


def test_a_pipeline_reaches_both_ways_and_leaves_out_hidden_jobs(installation, client):
    client.create_queue("open")
    client.create_user("ada")
    client.grant("open", "watch", users="ada")
    one, sweep = client.submit_many([unplaceable(queue="open"), unplaceable(queue="open", array=range(3))])
    both = client.submit(unplaceable(queue="open", after_ok=f"{one.first}-{sweep.first + 1}"))
    hidden = client.submit(unplaceable(after_any=[both, sweep.first + 2]))
    client.submit(unplaceable(queue="open"))

    def graph(job, limit=0, **target):
        request = api.GetPipelineRequest(job=str(job), limit=limit)
        found = call("GetPipeline", request, **target or {"home": installation.home})
        edges = {(edge.parent, edge.dependant, edge.condition) for edge in found.edges}
        return [(step.group_first, step.group_states.queued) for step in found.steps], edges, found.more

    steps = [(sweep.first, 3), (both.first, 0), (hidden.first, 0), (one.first, 0)]
    seen = {(one.first, both.first, model.AFTER_OK), (sweep.first, both.first, model.AFTER_OK)}
    unseen = {(both.first, hidden.first, model.AFTER_ANY), (sweep.first, hidden.first, model.AFTER_ANY)}
    assert graph(sweep.first + 1) == (steps, seen | unseen, False)
    assert graph(sweep.first, limit=2)[::2] == (steps[:2], True)
    ada = {"url": Home(installation.home).endpoints()["grpc"], "token": client.create_token("ada").secret}
    assert graph(sweep.first, **ada) == ([*steps[:2], steps[3]], seen, False)


def test_policy_revisions_are_listed_newest_first(installation, client):
    source = client.policy().source
    revisions = [client.apply_policy(f"{source}\n# {word}\n", origin=word).revision for word in ("a", "b")]
    listed = call("ListPolicies", api.ListPoliciesRequest(limit=2), home=installation.home).policies
    assert [(one.revision, one.origin, one.source[-2]) for one in listed] == [
        (revisions[1], "b", "b"),
        (revisions[0], "a", "a"),
    ]
    request = api.ListPoliciesRequest(before_revision=revisions[1], limit=1)
    assert call("ListPolicies", request, home=installation.home).policies == listed[1:]


def test_the_history_comes_to_show_a_backlog(client):
    client.create_queue("backlog")
    client.submit(unplaceable(queue="backlog"))

    def cpus():
        resources = client.history("1h", queue="backlog").resources
        return [one for one in resources if one.resource == "cpu" and any(one.queued)]

    [cpu] = wait_until(cpus)
    assert len(cpu.queued) == 61 and max(cpu.queued) <= 999 and max(cpu.capacity) > 0
