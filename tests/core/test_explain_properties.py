"""On random histories, explanations add up, change nothing, and suggest only what works."""

import random
import re
from collections import Counter
from importlib.resources import files

import pytest

from moorage_core.apply import apply
from moorage_core.explain import explain, explain_job, scheduling_report
from moorage_core.quantities import parse_duration
from moorage_core.round.planner import Planner
from moorage_core.state import State
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from tests.support.world import World, a_job, a_node

POLICIES = ("default", "default", "dense", "easy", "fcfs", "best-fit", "responsive")
QUEUES = ("default", "default", "eyes", "ears", "slow")
CANCEL_LAST = " (submit that before you cancel this job)"


def random_node(rng, name):
    labels = {"rack": rng.choice("ab"), "gpu-model": rng.choice(["h100", "a100"])}
    amounts = {
        "cpu": rng.choice([2, 4, 8]),
        "memory": rng.choice(["8Gi", "32Gi"]),
        "gpu": rng.choice([0, 2, 4]),
    }
    return a_node(name, labels, rng.choice([{}, {}, {"spot": ""}]), jobs=rng.choice([3, 99]), **amounts)


def random_job(rng):
    gangs = [{"members": 3}, {"members": 2, "same": "rack"}, {"members": 4, "gang_min": 2}]
    return a_job(
        queue=rng.choice(QUEUES),
        priority=rng.choice([0, 0, 1]),
        priority_class=rng.choice(["", "", "low", "preemptible"]),
        cpu=rng.choice([1, 1, 2, 3, 6]),
        memory=rng.choice([0, "3Gi", "12Gi"]),
        gpu=rng.choice([0, 0, 0, 0.6, 1, 2]),
        limit=rng.choice([0, 300, 7200]),
        host_ports=rng.choice([[], [], [], [80]]),
        selectors=rng.choice([[], [], [model.Selector(key="rack", values=["a"])]]),
        **rng.choice([{}, {}, {}, {}, {"array": 3}, *gangs]),
    )


def plain_job(rng):
    """Nothing but room holds these, so they meet reservations more often."""
    return a_job(
        cpu=rng.choice([1, 1, 2, 4]), limit=rng.choice([0, 300, 7200]), members=rng.choice([1, 1, 3])
    )


class History:
    def __init__(self, seed, budget=None):
        self.rng, self.world, self.specs = random.Random(seed), World(), {}
        self._new_job = plain_job if seed % 4 == 1 else random_job
        source = files("moorage_core.policy.shipped") / f"{POLICIES[seed % len(POLICIES)]}.yaml"
        world = self.world.set_policy(source.read_text())
        world.add_queue("lab", cap={"cpu": "6", "gpu/h100": "2"}).add_queue("slow", start_rate=0.2)
        world.add_queue("eyes", parent="lab", cap={"jobs": "3"}).add_queue("ears", parent="lab")
        if budget:
            world.leader.planner = Planner(world.state, world.leader.policies.rules, budget=budget)

    def play(self, steps):
        for _ in range(steps):
            self._step()
        return self

    def queued(self):
        jobs = self.world.state.jobs
        return jobs.number[jobs.state == model.QUEUED].tolist()

    def _step(self):
        rng, world = self.rng, self.world
        choice, placed, executors = rng.random(), world.placed(), world.state.nodes.executors
        world.now += rng.choice([0, 1, 20])
        if choice < 0.05 or (choice < 0.6 and len(executors) < 2):
            name = f"n{len(executors) + 1}"
            world.register(name, random_node(rng, name))
        elif choice < 0.65:
            spec = self._new_job(rng)
            self.specs[world.submit_all(spec)[0]] = spec
        elif choice < 0.8 and placed:
            world.finish(*(world.stopping() or [rng.choice(placed)]))
        elif choice < 0.88 and self.queued():
            world.cancel(*rng.sample(self.queued(), (len(self.queued()) + 1) // 2))
        elif choice < 0.92:
            world.send(
                update_queue=model.Queue(name=rng.choice(["lab", "slow"]), cordoned=rng.random() < 0.6)
            )
        elif choice < 0.96 and executors:
            cordon = rng.choice([model.CORDON_NONE, model.CORDON_CLOSED])
            world.send(cordon=api.CordonRequest(nodes=[rng.choice(sorted(executors))], cordon=cordon))
        elif choice < 0.98 and executors:
            lost = executors[rng.choice(sorted(executors))]
            world.send(lose_executor=commands.LoseExecutor(executor=lost.name, session=lost.session))
        else:
            world.restart()


def ask_everything(state, planner, latest_round):
    jobs = state.jobs.number[state.jobs.state == model.QUEUED].tolist()
    answers = [explain_job(state, planner, str(job)) for job in jobs]
    listed = explain(state, planner, commands.Explain(jobs=jobs))
    assert [listed.reasons[index] for index in listed.reason] == [answer.reason for answer in answers]
    for answer in answers:
        assert answer.reason and answer.place_in_queue <= answer.queue_length
        assert sum(one.nodes for one in answer.ruled_out) <= answer.nodes
        assert not 0 < answer.estimated_start_us < state.time_us
    held_by = Counter()
    for queue in scheduling_report(state, planner, latest_round, "").queues:
        assert sum(queue.held_by.values()) == queue.queued
        held_by.update({} if queue.parent else dict(queue.held_by))
    assert held_by == Counter(answer.held_by for answer in answers)
    return held_by


@pytest.mark.parametrize("seed", range(7))
def test_explanations_add_up_and_change_no_decision(seed):
    budget = 4 if seed % 3 == 2 else None
    asked, unasked = History(seed, budget), History(seed, budget).play(40)
    for _ in range(40):
        world = asked.play(1).world
        held_by = ask_everything(world.state, world.leader.planner, world.leader.latest_round)
        assert "next-round" not in held_by or world.leader.has_work(world.now_us)
    assert asked.world.log == unasked.world.log


@pytest.mark.parametrize("seed", range(3))
def test_a_state_that_has_moved_on_since_the_round_is_still_explained(seed):
    world, state = History(seed).play(30).world, State()
    planner = Planner(state, world.leader.policies.rules)
    for commit in world.log:
        apply(state, commit)
        assert set(ask_everything(state, planner, None)) <= {"next-round"}
        if state.position % 4 == 0:
            planner = Planner(state, planner.rules)
            planner.plan()
            planner.cut_short = planner.unsettled = False


def changed(spec, remedy):
    """The spec as the remedy would have it; None if that is for an operator."""
    spec = model.JobSpec.FromString(spec.SerializeToString())
    terms = spec.scheduling
    if found := re.fullmatch(r"give it a time limit of at most (\w+)", remedy):
        terms.time_limit_seconds = parse_duration(found[1], "limit")
    elif remedy.startswith("request "):
        terms.resources.update(re.findall(r"(\w+) ([\w.]+) instead of", remedy))
    elif found := re.fullmatch(r"let it start with (\d+) members? instead of \d+", remedy):
        terms.gang_min = int(found[1])
    elif found := re.fullmatch(r"tolerate the taint (\w+)", remedy):
        terms.tolerations.add(key=found[1])
    elif remedy == "drop its selector on rack":
        terms.ClearField("selectors")
    elif remedy == "let its members span more than one rack":
        terms.same = ""
    else:
        return None
    return spec


def operators_command(world, remedy):
    if found := re.fullmatch(r"raise the cap of queue (\w+) on (?:running )?(\w+) to ([\w.]+)", remedy):
        return {"update_queue": model.Queue(name=found[1], cap={found[2]: found[3]})}
    if found := re.fullmatch(r"uncordon queue (\w+)", remedy):
        return {"update_queue": model.Queue(name=found[1], cordoned=False)}
    found = re.fullmatch(r"uncordon (?:node (\w+)|the nodes of pool default)", remedy)
    return {"cordon": api.CordonRequest(nodes=[found[1]] if found[1] else world.state.nodes.executors)}


def follow(history, job, remedy):
    """Returns the job that should now have started."""
    world = history.world
    spec = changed(history.specs[job], remedy.removesuffix(CANCEL_LAST))
    if not spec:
        world.send(**operators_command(world, remedy))
        return job
    if not remedy.endswith(CANCEL_LAST):
        world.cancel(job)
    return world.submit_all(spec)[0]


def remedies_tried(seed):
    """One of each kind, as each needs the history played again."""

    def played():
        history = History(seed).play(6 + seed % 23)
        history.world.step()
        return history

    history, offers = played(), {}
    for job in sorted(history.specs.keys() & set(history.queued())):
        answer = explain_job(history.world.state, history.world.leader.planner, str(job))
        for remedy in filter(None, answer.remedy.split(", or ")):
            offers[" ".join(remedy.split()[:2])] = job, remedy
    for job, remedy in offers.values():
        assert history.world.state_of(follow(history, job, remedy)) == "leased", (seed, job, remedy)
        history = played() if len(offers) > 1 else history
    return offers.keys()


def test_every_remedy_starts_the_job():
    kinds = {kind for seed in [*range(70), *range(73, 200, 4)] for kind in remedies_tried(seed)}
    assert kinds >= {"request cpu", "give it", "let it", "tolerate the", "drop its", "uncordon queue"}
