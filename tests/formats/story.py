"""A short life of the real core in which every kind of event happens. Add a scene for each new kind."""

import hashlib

from moorage_api.gangs import with_vacancy
from moorage_core import snapshot
from moorage_core.admission import prepare
from moorage_core.apply import apply
from moorage_core.decide.pausing import restoration
from moorage_core.draft import announcement
from moorage_core.leader import Leader
from moorage_wire import access_pb2 as access
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import data_pb2 as data
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from tests.locality.data_world import chunks, reading
from tests.support.world import World, a_job

_POLICY = """
actions: "enqueue, allocate, preempt, reclaim, backfill"
classes:
- {name: urgent, priority: 10}
- {name: spot, preemptible: true}
tiers:
- plugins: [{name: priority}, {name: gang}, {name: drf}, {name: predicates}, {name: quarantine}]
"""


class Story(World):
    """`blocks` are its spec blocks, and `snapshots` the position, time and parts of each."""

    def __init__(self):
        super().__init__()
        self.blocks, self.snapshots = [], []
        apply(self.state, commit := announcement(self.state, "the first leader", self.now_us))
        self.log.append(commit)
        self.set_policy(_POLICY).add_nodes(3, cpu=2, gpu=2)
        for scene in (
            self._forgotten_jobs,
            self._settings,
            self._accounts,
            self._a_restore,
            self._a_bad_node,
            self._changes,
            self._a_preemption,
            self._data,
            self._work_in_progress,
            self._a_snapshot,
            self._after_the_snapshot,
        ):
            self.now += 60
            scene()

    def submit_all(self, *specs, user="ada"):
        self.blocks.append(with_vacancy(specs, prepare(specs)))
        return super().submit_all(*specs, user=user)

    def send(self, actor="ada", **order):
        if "submit" in order:
            order["submit"].spec_block = len(self.blocks)
        return super().send(actor, id=str(len(self.log)).encode(), **order)

    def _forgotten_jobs(self):
        self.finish(self.submit(name="forgotten", key="one"))
        self.now += 9 * 86_400
        self.send(tidy=commands.Tidy(spec_floor=1))

    def _settings(self):
        self.add_queue("vision", weight=2).add_queue("gone")
        self.send(delete_queue=model.Queue(name="gone"))
        self.send(save_application=model.Application(name="torch", env={"A": "b"}))
        for name in ("patient", "gone"):
            self.send(create_retry_policy=model.RetryPolicy(name=name, retry=model.Retry(retries=2)))
        self.send(delete_retry_policy="gone")

    def _accounts(self):
        for name in ("kept", "gone"):
            self.send(create_group=access.AccountChange(name=name))
            self.send(create_user=access.AccountChange(name=name, add_groups=["kept"]))
            token = access.Token(user=name, sha256=hashlib.sha256(name.encode()).digest())
            self.send(token=commands.TokenOrder(create=access.CreateTokenRequest(token=token)))
        self.send(token=commands.TokenOrder(revoke=token.sha256.hex()[:12]))
        self.send(delete_user="gone")
        self.send(delete_group="gone")

    def _a_restore(self):
        commit = restoration(self.state, "0123456789ab", 1_000, "ada", self.now_us)
        self.log.append(log.Commit.FromString(commit))
        self.leader = Leader(self.state)
        for number, node in enumerate(list(self.state.nodes.described), 1):
            self.register(f"n{number}", node)
        self.send(pause=api.PauseRequest())

    def _a_bad_node(self):
        self.submit(array=60, job_set="eaten")
        while not self.events("health_changed") and self.placed():
            self.now += 1
            for job in self.placed():
                self.finish(job, exit_code=int(self.node_of(job) == "n1"))
        self.send(cancel=model.Selection(job_set="eaten"), reason="enough")
        self.finish(*self.placed())

    def _changes(self):
        self.finish(failed := self.submit(name="retried"), exit_code=3)
        self.change(failed, rerun=api.Rerun(resources={"cpu": "2"}))
        self.finish(failed)
        self.change(held := self.submit(name="held", held=True), priority=5)
        self.change(held, hold=False)
        self.finish(held)

    def _a_preemption(self):
        for node in ("n1", "n2"):
            self.send(cordon=api.CordonRequest(executor=node, cordon=model.CORDON_CLOSED))
        self.start(victim := self.submit(name="victim", gpu=2, priority_class="spot"))
        self.now += 3600
        urgent = self.submit(name="urgent", gpu=2, priority_class="urgent")
        self.send(cordon=api.CordonRequest(executor="n3", cordon=model.CORDON_CLOSED))
        self.cancel(urgent, victim)
        self.finish(*self.placed(), cause=model.CAUSE_STOPPED)
        for node in ("n2", "n3"):
            self.send(cordon=api.CordonRequest(executor=node))

    def _data(self):
        for name in ("corpus", "gone"):
            self.send(register_data=data.RegisterDataRequest(name=name, chunks=chunks(("n2", 1))))
        self.send(remove_data=data.RemoveDataRequest(name="gone"))
        self.finish(self.submit(name="reader", locality=reading("corpus")))

    def _work_in_progress(self):
        self.start(running := self.submit(name="running", queue="vision", gpu="0.5"))
        self.submit(name="dependant", after=[model.Dependency(job=str(running))])
        self.submit(name="too-large", gpu=8, array=1_000)
        self.submit(gang_id="pair", members=2)

    def _a_snapshot(self):
        self.snapshots.append((self.state.position, self.state.time_us, snapshot.capture(self.state)))

    def _after_the_snapshot(self):
        self.submit_all(a_job(gang_id="pair", members=2))
        self.submit(name="latest", held=True)
