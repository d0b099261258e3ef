"""Pools, node rules, cordons and drains, on simulated nodes beside a real host."""

import pytest

from moorage import Client, JobSpec
from tests.support.waiting import wait_until


@pytest.fixture
def client(installation):
    with Client(home=installation.home) as client:
        yield client


@pytest.fixture
def new_pool(installation, client, start):
    """Starts an executor, and makes the only queue of its pool. All three have the same name."""

    def new_pool(name, *flags):
        executor = start("executor", "simulated", "--name", name, "--pool", name, "--taint", "fake", *flags)
        installation.cli("queue", "create", name, "--pool", name)
        wait_until(lambda: client.nodes(executor=name))
        return executor

    return new_pool


def sleeper(queue, **fields):
    return JobSpec(["sleep", "600"], queue=queue, tolerations=["fake"], **fields)


def test_topology_affinity_and_ports_decide_where_members_go(installation, client, new_pool):
    new_pool("east", "--nodes", 4, "--racks", 2, "--label", "generation=5")
    rules = "--affinity", "generation>5", "--affinity", "rack=east-r1 generation<6", "--host-port", 8080
    gang = "--nodes", 2, "--same", "rack", "--near", "rack,pool"
    where = "--queue", "east", "--tolerate", "fake", "--selector", "generation>4"
    placed = installation.json("run", "--detach", *where, *rules, *gang, "--", "sleep", "600")["id"]
    job = installation.json("job", placed)
    assert sorted(member["node"] for member in job["members"]) == ["east-2", "east-3"]
    assert job["spec"]["affinity"] == [["generation>5"], ["rack=east-r1", "generation<6"]]
    assert (job["spec"]["near"], job["spec"]["host_ports"]) == (["rack", "pool"], [8080])

    late = client.submit(sleeper("east", selectors=["rack=east-r1"], host_ports=[8080]))
    why = client.why(late)
    assert (why.nodes, [one.nodes for one in why.ruled_out]) == (4, [2, 2])
    assert "2 of 4" in installation.cli("why", late.id).stdout


def test_a_drain_moves_preemptible_jobs_and_with_force_all(installation, client, new_pool):
    new_pool("west", "--nodes", 2, "--max-jobs", 2)
    assert installation.cli("node", "cordon", "west-1").stdout == "Cordoned 1 node.\n"
    firm, soft = client.submit_many([sleeper("west"), sleeper("west", priority_class="preemptible")])
    extra = client.submit(sleeper("west", priority_class="low"))
    assert [client.job(job).node for job in (firm, soft, extra)] == ["west-0", "west-0", ""]
    client.cancel(extra)

    installation.cli("node", "uncordon", "west-1", "--executor", "west")
    assert installation.json("node", "drain", "west-0") == {"nodes": 1, "stopping": 1, "running": 1}
    wait_until(lambda: client.job(soft).node == "west-1")
    assert installation.json("status")["cordons"] == [
        {"node": "west-0", "executor": "west", "cordon": "draining"}
    ]
    installation.cli("node", "drain", "west-0", "--force")
    wait_until(lambda: client.job(firm).node == "west-1")
    assert client.job(firm).attempts[0].cause == "drained"
    rows = installation.cli("node", "list", "--executor", "west").stdout.splitlines()[1:]
    assert [row.split()[:4] for row in rows] == [
        ["west-0", "west", "drained", "0"],
        ["west-1", "west", "ready", "2"],
    ]
    assert "jobs 2/2" in rows[1]
    assert [(event.type, event.node) for event in client.events() if event.node and not event.job] == [
        ("cordoned", "west-1"),
        ("uncordoned", "west-1"),
        *[("draining", "west-0")] * 2,
    ]


def test_an_executor_is_drained_opened_and_forgotten(installation, client, new_pool):
    def listed():
        return next(one for one in client.executors() if one.name == "south")

    process = new_pool("south", "--nodes", 2)
    job = client.submit(sleeper("south"))
    assert "1 job there will go on" in installation.cli("executor", "cordon", "south").stdout
    assert "cordoned" in installation.cli("executor", "list").stdout
    installation.cli("executor", "drain", "south", "--force")
    wait_until(lambda: listed().cordon == "drained")
    installation.cli("executor", "uncordon", "south")
    wait_until(lambda: client.job(job).attempt == 2)

    process.kill()
    wait_until(lambda: installation.cli("executor", "forget", "south", check=False).returncode == 0)
    assert listed().state == "lost"
    wait_until(lambda: client.job(job).state == "queued")
