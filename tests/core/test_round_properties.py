"""What holds after every round of a random history, under the full policy, by plain-Python books."""

import os
import random
from collections import Counter, defaultdict

import pytest

from moorage_core import columns, snapshot
from moorage_core.draft import Draft
from moorage_core.jobs import is_final
from moorage_core.queues import amounts_of
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from tests.support.clockwork import a_policy
from tests.support.world import World, a_job

SEEDS = range(int(os.environ.get("MOORAGE_ROUND_SEEDS", "40")))
LEAVES = ("default", "x", "y", "b")
LICENCES = 3


def random_world(rng):
    world = World().set_policy(a_policy(more=f"floating: {{licence: {LICENCES}}}"))
    world.add_queue("lab", weight=2, cap=rng.choice([{}, {"gpu": "6"}, {"jobs": "9"}]))
    world.add_queue("x", parent="lab", guarantee=rng.choice([{}, {"gpu": "2"}, {"cpu": "4"}]))
    world.add_queue("y", parent="lab", cap=rng.choice([{}, {"cpu": "8"}, {"gpu/h100": "2"}]))
    world.add_queue("b", deserved=rng.choice([{}, {"gpu": "4"}, {"gpu/h100": "3"}]))
    for _ in range(rng.randint(1, 6)):
        labels = {"rack": rng.choice("12"), "gpu-model": rng.choice(["h100", "t4"])}
        world.add_nodes(cpu=rng.choice([4, 8]), memory="16Gi", gpu=rng.choice([0, 2, 4]), labels=labels)
    return world


def random_specs(rng):
    def shape():
        return {
            "cpu": rng.choice([1, 1, 2, 4]),
            "memory": rng.choice([0, "2Gi", "8Gi"]),
            "gpu": rng.choice([0, 0, 0.4, 1, 1, 2]),
            "licence": rng.choice([0] * 9 + [1]),
            "host_ports": rng.choice([[]] * 9 + [[80]]),
        }

    members = rng.choice([1, 1, 1, 2, 4])
    first = a_job(
        queue=rng.choice(LEAVES),
        priority_class=rng.choice(
            ["default", "low", "low", "preemptible", "preemptible", "high-preemptible", "high"]
        ),
        priority=rng.choice([0, 0, 3]),
        limit=rng.choice([0, 5, 50, 5000]),
        members=members,
        array=rng.choice([0, 0, 4, model.Array(count=4, max_running=2)]) if members == 1 else 0,
        retry=model.Retry(retries=rng.choice([0, 2]), backoff_seconds=3),
        gang_min=rng.choice([0, 0, 1, 2]) if members > 1 else 0,
        same=rng.choice(["", "", "rack"]) if members > 1 else "",
        **shape(),
    )
    if members == 1 or rng.random() < 0.7:
        return [first]
    joined = a_job(**shape())
    joined.joins_gang = True
    return [first, joined]


def disturb(world, rng):
    world.now += rng.choice([0, 1, 7])
    placed, stopping, choice, jobs = world.placed(), world.stopping(), rng.random(), world.state.jobs
    if choice < 0.45 or not placed:
        world.submit_all(*(spec for _ in range(rng.randint(1, 3)) for spec in random_specs(rng)))
    elif choice < 0.7 and stopping:
        world.finish(*rng.sample(stopping, rng.randint(1, len(stopping))))
    elif choice < 0.84:
        world.finish(rng.choice(placed), exit_code=rng.choice([0, 0, 1]))
    elif choice < 0.89:
        change = rng.choice(
            [{"hold": True}, {"hold": False}, {"priority": 1}, {"rerun": api.Rerun(resources={"cpu": "3"})}]
        )
        world.change(*rng.choices(jobs.number.tolist(), k=6), **change)
    elif choice < 0.92:
        world.cancel(rng.choice(jobs.number[~is_final(jobs.state)].tolist()))
    elif choice < 0.95:
        world.send(cordon=api.CordonRequest(executor="n1", cordon=rng.choice(model.Cordon.values())))
    elif choice < 0.97:
        lost = rng.choice(list(world.state.nodes.executors.values()))
        node = model.Node.FromString(world.state.nodes.described[lost.nodes[lost.name]].SerializeToString())
        world.send(lose_executor=commands.LoseExecutor(executor=lost.name, session=lost.session))
        world.register(lost.name, node)
    else:
        world.restart()
        world.step()


def holdings(state):
    """(job, node, devices) of the jobs on nodes."""
    jobs = state.jobs
    rows = [row for row in range(jobs.size) if jobs.state[row] in (model.LEASED, model.RUNNING)]
    return {int(jobs.number[row]): (int(jobs.node[row]), int(jobs.devices[row])) for row in rows}


def terms_of(state, job):
    return state.lines.described(state.jobs.line[job - 1]).terms


def excesses(state, placements):
    """Every node, device and cap that these placements together would pass."""
    used = defaultdict(Counter)
    for job, (node, devices) in placements.items():
        terms, gpu_model = terms_of(state, job), state.nodes.described[node].labels["gpu-model"]
        requests = Counter(terms.shape.requests)
        used[node].update({name: amount for name, amount in requests.items() if name != "licence"})
        used[node].update(dict.fromkeys(columns.device_list(devices), min(requests["gpu"], 1000)))
        used["installation"][job - int(state.jobs.member[job - 1])] += terms.max_running > 0
        used["installation"]["licence"] += requests["licence"]
        for queue in state.queues.lineage(terms.queue):
            used[queue.name].update({**requests, "jobs": 1, f"gpu/{gpu_model}": requests["gpu"]})
    bounds = {name: amounts_of(queue.cap) for name, queue in state.queues.saved.items()}
    bounds["installation"] = {**dict.fromkeys(used["installation"], 2), "licence": LICENCES}
    for number, node in enumerate(state.nodes.described):
        devices = {device: 1000 * (device < node.capacity["gpu"] // 1000) for device in range(8)}
        bounds[number] = {**node.capacity, "port/80": 1, **devices}
    return [
        (owner, name) for owner in bounds for name, most in bounds[owner].items() if used[owner][name] > most
    ]


def check_gangs(state, commit):
    placed = holdings(state)
    for event in commit.events:
        for job in columns.Leased.of(event.leased).job.tolist():
            terms, first = terms_of(state, job), job - int(state.jobs.member[job - 1])
            assert terms.gang_size == 1 or all(
                member in placed for member in range(first, first + terms.gang_min)
            ), "a partial gang"
            if terms.same:
                racks = {state.nodes.described[placed[one][0]].labels["rack"] for one in (first, job)}
                assert len(racks) == 1


def check_victims(state, commit):
    """All claims fit once the victims are gone, and would not if any one of this round's stayed."""
    leaving = {job for job in holdings(state) if state.jobs.cause[job - 1]}
    after = {job: place for job, place in holdings(state).items() if job not in leaving}
    claims = state.claims
    after |= dict(
        zip(claims.job.tolist(), zip(claims.node.tolist(), claims.devices.tolist(), strict=True), strict=True)
    )
    assert not excesses(state, after), "a claim that cannot come true"
    # An earlier pass of the round could not know what a later one would free.
    for event in [event for event in commit.events if event.stopping.cause == model.CAUSE_PREEMPTED][-1:]:
        victims = set(columns.attempts_of(event.stopping)[0].tolist())
        for victim in victims:
            terms, first = terms_of(state, victim), victim - int(state.jobs.member[victim - 1])
            assert terms.priority_class.preemptible
            whole = terms.gang_size > 1 and first in victims
            spared = victims & set(range(first, first + terms.gang_size)) if whole else {victim}
            staying = {job: place for job, place in holdings(state).items() if job in spared}
            yield bool(excesses(state, after | staying))


def second_round(world):
    draft = Draft(world.state, world.now_us)
    world.leader.run_round(draft)
    world.log.append(draft.commit)
    draft.seal()
    return list(draft.commit.events)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_round_is_safe_frugal_and_final(seed):
    rng = random.Random(seed)
    world = random_world(rng)
    for step in range(60):
        disturb(world, rng)
        state, commit = world.state, world.log[-1]
        assert not excesses(state, holdings(state)), f"step {step}"
        check_gangs(state, commit)
        assert all(check_victims(state, commit)), f"a needless victim at step {step}"
        assert second_round(world) == [], f"step {step}"
    assert world.events("leased")
    parts = snapshot.capture(world.state)
    assert parts == snapshot.capture(world.replayed()) == snapshot.capture(snapshot.restore(b"".join(parts)))


@pytest.mark.parametrize("seed", SEEDS)
def test_preemption_comes_to_rest(seed):
    rng = random.Random(seed)
    world = random_world(rng)
    for _ in range(40):
        disturb(world, rng)
    quiet = 0
    for _ in range(60):
        world.now += 100
        commits = len(world.events("stopping"))
        world.finish(*world.stopping())
        quiet = 0 if world.stopping() or len(world.events("stopping")) > commits else quiet + 1
    assert quiet >= 20
