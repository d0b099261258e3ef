"""What the scheduler lets each user do and see."""

import hashlib
import random

import pytest

from moorage_core import limits, snapshot
from moorage_core.admission import prepare, waits_of
from moorage_core.decide.permissions import COMMANDS
from moorage_core.errors import Conflict, InvalidInput, LimitExceeded, NotFound, PermissionDenied
from moorage_core.rights import Rights
from moorage_core.verbs import ALL_RIGHTS, VERB_NAMES
from moorage_wire import access_pb2 as access
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from tests.support.world import World, a_job

VERBS = {name: verb for verb, name in VERB_NAMES.items()}


def subject(name):
    return model.Subject(group=name[1:]) if name.startswith("@") else model.Subject(user=name)


def giving(*grants):
    """Each as "SUBJECT VERB...", with @ before a group."""
    permissions = [
        model.Permission(subjects=[subject(who)], verbs=[VERBS[verb] for verb in verbs])
        for who, *verbs in map(str.split, grants)
    ]
    return model.Access(permissions=permissions)


class Person:
    def __init__(self, world, name, groups=(), rights=(), expires_us=0):
        self._world, self._name = world, name
        self._standing = commands.Standing(groups=groups, rights=rights, expires_us=expires_us)

    def send(self, **order):
        return self._world.send(self._name, standing=self._standing, **order)

    def submit(self, **description):
        specs = [a_job(**description)]
        admitted = self.send(submit=prepare(specs), waits=waits_of(specs)).admitted
        return (admitted.duplicate_first or [admitted.first_job])[0]

    def cancel(self, *jobs, **rest):
        return self.send(cancel=model.Selection(jobs=map(str, jobs), **rest)).cancel.counts

    def change(self, job, **change):
        request = api.ChangeJobsRequest(selection=model.Selection(jobs=[str(job)]), **change)
        return self.send(change_jobs=request).changed.counts.changed

    def inspect(self, job, verb=model.VERB_WATCH):
        question = commands.Inspect(selection=model.Selection(jobs=[str(job)]), verb=verb)
        return self.send(inspect=question).inspection

    def make_token(self, secret, seconds=0, **holder):
        token = access.Token(sha256=hashlib.sha256(secret.encode()).digest(), **holder)
        request = access.CreateTokenRequest(token=token, seconds=seconds)
        return self.send(token=commands.TokenOrder(create=request)).token


def refusal(kind, action, *arguments, **options):
    with pytest.raises(kind) as refused:
        action(*arguments, **options)
    return str(refused.value)


@pytest.fixture
def world():
    world = World().add_queue("lab", access=giving(" ".join(["lead", *VERBS])))
    world.add_queue("vision", parent="lab", access=giving("@vision submit watch"))
    return world.add_queue("speech", parent="lab", access=giving("sam submit"))


@pytest.fixture
def people(world):
    groups = {"ada": ["vision"], "bob": ["vision"], "sam": [], "lead": []}
    return [Person(world, name, own) for name, own in groups.items()]


@pytest.mark.parametrize("seed", range(20))
def test_verbs_are_those_granted_on_the_way_up_through_any_edits(seed):
    chance, world, subjects = random.Random(seed), World(), ["ada", "bob", "@team", "@ada", "@everyone"]
    names, queues = [f"q{number}" for number in range(5)], world.state.queues
    ada = Rights("ada", ["team"], (), queues)

    def granted():
        return {
            (name, verb)
            for name in queues.saved
            for above in queues.lineage(name)
            for permission in above.access.permissions
            for verb in permission.verbs
            if any(subject(own) in permission.subjects for own in ("ada", "@team", "@everyone"))
        }

    for _ in range(25):
        name, before, edits = chance.choice(names), granted(), queues.edits
        grants = [f"{who} {chance.choice(list(VERBS))}" for who in chance.choices(subjects, k=2)]
        queue = model.Queue(name=name, parent=chance.choice(["", *names]), access=giving(*grants))
        order = (
            chance.choice(["update_queue"] * 4 + ["delete_queue"]) if name in queues.saved else "create_queue"
        )
        world.step(commands.Command(actor="admin", **{order: queue}))
        now = granted()
        assert ada.lost_verbs_since(edits) or before <= now
        now |= {(name, model.VERB_WATCH) for name, verb in now if verb == model.VERB_READ}
        assert {(name, verb) for name in queues.saved for verb in VERB_NAMES if ada.may(verb, name)} == now
        assert {(name, verb) for verb in VERB_NAMES for name in ada.queues_with(verb)} == now
        seen = {above.name for name, _ in now for above in queues.lineage(name)}
        assert set(filter(ada.sees_queue, [*names, "default"])) == seen


def test_permissions_keep_their_order_and_are_replaced_whole(world):
    first = giving("zed watch submit", "@a cancel", "zed watch")
    assert world.send(update_queue=model.Queue(name="speech", access=first)).queue.access == first
    assert world.send(update_queue=model.Queue(name="speech", weight=2)).queue.access == first
    assert not world.send(update_queue=model.Queue(name="speech", access={})).queue.access.permissions


def test_a_grant_leaves_the_other_permissions_alone(world):
    shared = model.Permission(subjects=map(subject, ("a", "b")), verbs=[model.VERB_SUBMIT, model.VERB_WATCH])
    world.send(update_queue=model.Queue(name="speech", access=model.Access(permissions=[shared])))
    request = access.GrantRequest(queue="speech", permission=giving("b watch").permissions[0], withdraw=True)
    assert world.send(grant=request).queue.access == giving("a submit watch", "b submit")
    assert "no such verb" in refusal(NotFound, world.send, grant=request)


def test_a_hidden_queue_or_job_is_refused_like_one_that_does_not_exist(people):
    ada, _, sam, _ = people
    after = lambda job: sam.submit(after=[model.Dependency(job=job)])  # noqa: E731
    attempts = {
        lambda: sam.submit(queue="vision"): PermissionDenied,
        lambda: sam.cancel(1): NotFound,
        lambda: sam.cancel("train"): NotFound,
        lambda: sam.cancel(job_set="night"): NotFound,
        lambda: sam.inspect(1): NotFound,
        lambda: sam.change(1, hold=True): NotFound,
        lambda: sam.send(explain_job=api.ExplainJobRequest(job="1")): NotFound,
        lambda: after("1"): NotFound,
        lambda: after("train"): NotFound,
    }
    before = [refusal(kind, attempt) for attempt, kind in attempts.items()]
    ada.submit(queue="vision", name="train", job_set="night")
    assert [refusal(kind, attempt) for attempt, kind in attempts.items()] == before
    assert before[0].replace("vision", "nobody") == refusal(PermissionDenied, sam.submit, queue="nobody")
    assert not sam.cancel(1, filter=model.JobFilter(job_set="night")).cancelled


def test_watching_gives_no_more_than_that(world, people):
    ada, bob, _, lead = people
    job = ada.submit(queue="vision", job_set="night")
    own = bob.submit(queue="vision", job_set="night")
    assert bob.inspect(job).first.job == job
    assert "'read'" in refusal(PermissionDenied, bob.inspect, job, model.VERB_READ)
    assert "'reprioritize'" in refusal(PermissionDenied, bob.change, job, priority=5)
    assert "'preempt'" in refusal(PermissionDenied, bob.send, preempt=model.Selection(jobs=[str(job)]))
    assert f"Job {job} is ada's" in refusal(PermissionDenied, bob.cancel, job_set="night")
    assert world.states_of(job, own) == ["queued", "queued"]
    assert lead.cancel(job_set="night").cancelled == 2


def test_ones_own_jobs_stay_in_reach_but_cannot_be_run_again_without_submit(world, people):
    sam = people[2]
    job = sam.submit(queue="speech")
    assert sam.change(job, priority=3) == 1
    world.send(update_queue=model.Queue(name="speech", access=giving("sam reprioritize")))
    assert sam.inspect(job, model.VERB_READ).first.job == job
    assert sam.cancel(job).cancelled == 1
    assert "'submit'" in refusal(PermissionDenied, sam.change, job, rerun=api.Rerun())


def test_names_sets_and_keys_in_the_default_queue_are_each_users_own(world, people):
    ada, bob = people[:2]
    same = {"name": "train", "key": "k", "job_set": "night"}
    jobs = [ada.submit(**same), bob.submit(**same)]
    assert jobs == [1, 2] == [ada.submit(**same), bob.submit(**same)]
    assert [one.inspect("train").first.job for one in (ada, bob)] == jobs
    assert bob.cancel(job_set="night").cancelled == 1
    assert world.states_of(*jobs) == ["queued", "cancelled"]
    assert ada.submit(queue="vision", key="k") == bob.submit(queue="vision", key="k")


def test_overviews_leave_out_other_queues_and_name_no_holder_in_them(world, people):
    ada, _, sam, lead = people
    world.add_nodes(gpu=4)
    ada.submit(queue="vision", gpu=3, limit=100)
    waiting = ada.submit(queue="vision", gpu=4)
    own = sam.submit(queue="speech", gpu=4)
    report = sam.send(get_report=api.GetReportRequest()).report
    status = sam.send(get_status=api.GetStatusRequest()).status
    why = sam.send(explain_job=api.ExplainJobRequest(job=str(own))).why
    assert [one.name for one in report.queues] == ["default", "lab", "speech"]
    assert [one.queue.name for one in status.queues] == ["default", "lab", "speech"]
    assert [(one.queue, one.user, one.allocated["gpu"]) for one in why.holders] == [("", "", 3000)]
    assert "vision" not in f"{report}{status}{why}"
    assert lead.send(explain_job=api.ExplainJobRequest(job=str(own))).why.holders[0].user == "ada"
    refusal(NotFound, sam.send, get_report=api.GetReportRequest(queue="vision"))
    refusal(PermissionDenied, sam.send, explain=commands.Explain(jobs=[waiting]))


def test_a_user_without_rights_can_send_only_what_is_listed_as_open(world):
    for field in commands.Command.DESCRIPTOR.oneofs_by_name["order"].fields:
        if COMMANDS.get(field.name) != ():
            order = {field.name: {} if field.message_type else field.default_value}
            words = refusal(PermissionDenied, Person(world, "sam").send, **order)
            assert ("needs the right" if field.name in COMMANDS else "list it with") in words


def test_who_may_make_and_revoke_which_tokens(world):
    admin, operator = (
        Person(world, "admin", rights=ALL_RIGHTS),
        Person(world, "op", rights=[model.RIGHT_NODES]),
    )
    ada = Person(world, "ada", expires_us=world.now_us + 10**6)
    assert "stored users" in refusal(NotFound, ada.make_token, "a")
    admin.send(create_user=access.AccountChange(name="ada"))
    own = ada.make_token("a", seconds=1000)
    assert (own.user, own.expires_us, own.sha256) == ("ada", world.now_us + 10**6, b"")
    refusal(PermissionDenied, ada.make_token, "b", user="admin")
    refusal(PermissionDenied, ada.make_token, "b", executor="n1")
    refusal(PermissionDenied, operator.make_token, "b", user="ada")
    for other in (admin.make_token("b"), operator.make_token("c", executor="n1")):
        refusal(NotFound, ada.send, token=commands.TokenOrder(revoke=other.id))
    ada.send(token=commands.TokenOrder(revoke=own.id))
    assert {token.user or token.executor for token in world.state.directory.tokens.values()} == {
        "admin",
        "n1",
    }


def test_expired_tokens_make_room(world, monkeypatch):
    monkeypatch.setattr(limits, "TOKENS_PER_HOLDER", 2)
    admin = Person(world, "admin", rights=ALL_RIGHTS)
    kept, _ = admin.make_token("a"), admin.make_token("b", seconds=5)
    refusal(LimitExceeded, admin.make_token, "c")
    world.now += 5
    assert {admin.make_token("c").id, kept.id} == world.state.directory.tokens.keys()


def test_no_user_can_pass_for_a_service_or_lock_itself_out(world):
    admin = Person(world, "admin", rights=ALL_RIGHTS)
    for name in ("scheduler", "executor:n1", "", " ada", "a\nb"):
        refusal(InvalidInput, admin.send, create_user=access.AccountChange(name=name))
    admin.send(create_user=access.AccountChange(name="admin"))
    refusal(Conflict, admin.send, update_user=access.AccountChange(name="admin", disabled=True))
    refusal(Conflict, admin.send, delete_user="admin")


def test_users_groups_and_tokens_survive_replay_and_snapshots(world):
    admin = Person(world, "admin", rights=ALL_RIGHTS)
    for group in ("ops", "gone"):
        admin.send(create_group=access.AccountChange(name=group, add_rights=[model.RIGHT_NODES]))
    for user in ("ada", "bob"):
        admin.send(create_user=access.AccountChange(name=user, add_groups=["ops", "gone"]))
        admin.make_token(user, user=user)
    admin.send(delete_user="bob")
    admin.send(delete_group="gone")
    data, own = b"".join(snapshot.capture(world.state)), world.state.directory
    assert list(own.users.values()) == [access.User(name="ada", groups=["ops"])]
    assert [token.user for token in own.tokens.values()] == ["ada"]
    for state in (world.replayed(), snapshot.restore(data), snapshot.restore_access(data)):
        copy = state.directory
        assert (copy.users, copy.groups, copy.tokens) == (own.users, own.groups, own.tokens)
        assert state.queues.grants == world.state.queues.grants
