"""Every command of armadactl that reaches the server, each checked by what it does to Moorage."""

from collections.abc import Callable, Iterator
from functools import partial

from ops.armada.stage import CLUSTER, Json, Peer, Result, Stage, a_pod, attempt, staged
from tests.support.waiting import wait_until

# The fake executor takes a pod's duration from these words.
_LONG = "sleep $(( (RANDOM % 1) + 3600 ))"
_NODE = f"{CLUSTER}-cpu-0"
_QUICK = dict.fromkeys(("jobLeaseRenewalInterval", "allocateSpareClusterCapacityInterval"), "200ms")


def check(peer: Peer) -> Iterator[Result]:
    with staged(peer, "--no-executor") as stage:
        executor = stage.start_fake_executor(task=_QUICK)
        user = _User(stage)
        user.ctl("create queue work")
        for name, step in user.steps():
            if peer.only in name:
                yield attempt(name, step)
        executor.kill()
        yield attempt("delete executor", user.delete_executor)


class _User:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._client, self._job_sets = stage, stage.client, 0

    def steps(self) -> Iterator[tuple[str, Callable[[], None]]]:
        yield "create, get, update and delete queue", self._queues
        yield "create, get, update and delete retry-policy", self._retry_policies
        yield "submit, watch", self._submit_and_watch
        yield "reprioritize job, job-set", self._reprioritize
        yield "get job-report, queue-report, scheduling-report", self._reports
        yield "cordon, uncordon queues", partial(self._cordon, "queues work", "")
        yield "cordon, uncordon executor", partial(self._cordon, f"executor {CLUSTER}", "repairs")
        for verb, state in (("cancel", "cancelled"), ("preempt", "preempted")):
            for target in (
                "job work {job_set} {job}" + " because" * (verb == "preempt"),
                *["job-set work {job_set}"] * (verb == "cancel"),
                "queues work -a" + " -s running" * (verb == "cancel"),
                f"executor {CLUSTER} -a -q work",
                f"node {_NODE} -e {CLUSTER} -a -q work",
            ):
                yield f"{verb} {target.split()[0]}", partial(self._stop, f"{verb} {target}", state)

    def ctl(self, words: str, *expected: str, status: int = 0) -> str:
        output = self._stage.run("armadactl", *words.split(), status=status)
        assert all(text in output for text in expected), f"{output}\n`{words}` should print {expected}"
        return output

    def delete_executor(self) -> None:
        self.ctl(f"cordon executor {CLUSTER} retired")
        wait_until(lambda: self._client.status().executors[0].state == "silent")
        self.ctl(f"delete executor {CLUSTER}")
        assert [one.state for one in self._client.status().executors] in ([], ["lost"])

    def _submit(self, script: str = _LONG) -> tuple[str, str]:
        self._job_sets += 1
        job_set = f"set-{self._job_sets}"
        pod = a_pod(
            script, priorityClassName="armada-preemptible", nodeSelector={"kubernetes.io/hostname": _NODE}
        )
        return job_set, self._stage.submit("work", job_set, pod)

    def _await(self, job_set: str, state: str) -> None:
        wait_until(lambda: [job.state for job in self._client.jobs(job_set=job_set)] == [state])

    def _queues(self) -> None:
        self.ctl("create queue team --priority-factor 4 --owners ada --group-owners lab -l site=north")
        self.ctl("get queue team", "priorityFactor: 4", "ada", "lab", "north")
        assert [one.weight for one in self._client.queues() if one.name == "team"] == [0.25]
        assert "work" not in self.ctl("get queues -l site=north", "team")
        self.ctl("update queue team --priority-factor 2")
        assert "north" not in self.ctl("get queue team", "priorityFactor: 2")
        self.ctl("delete queue team")
        self.ctl("get queue team", "NotFound", status=1)

    def _retry_policies(self) -> None:
        policy: Json = {
            "apiVersion": "armadaproject.io/v1beta1",
            "kind": "RetryPolicy",
            "name": "patient",
            "defaultAction": "Fail",
            "rules": [{"action": "Retry", "onCategory": "oom"}],
        }
        for verb, limit in (("create", 2), ("update", 3)):
            self.ctl(f"{verb} retry-policy -f {self._stage.write('policy', {**policy, 'retryLimit': limit})}")
            self.ctl("get retry-policy patient", f"retryLimit: {limit}", "oom")
        self.ctl("get retry-policies", "patient")
        self.ctl("create queue retried --retry-policies patient")
        self.ctl("get queue retried", "patient")
        self.ctl("delete queue retried")
        self.ctl("delete retry-policy patient")
        self.ctl("get retry-policy patient", "NotFound", status=1)

    def _submit_and_watch(self) -> None:
        job_set, job = self._submit("true")
        kinds = [kind for kind, event in self._stage.watch("work", job_set) if event["jobId"] == job]
        assert kinds == ["Submitted", "Queued", "Leased", "Pending", "Running", "Succeeded"], kinds

    def _reprioritize(self) -> None:
        job_set, job = self._submit()
        for words, priority in ((f"job work {job_set} {job} 7", -7), (f"job-set work {job_set} 9", -9)):
            self.ctl(f"reprioritize {words}")
            assert [one.priority for one in self._client.jobs(job_set=job_set)] == [priority]
        self.ctl(f"cancel job-set work {job_set}")

    def _reports(self) -> None:
        job_set, job = self._submit()
        self._await(job_set, "running")
        self.ctl(f"get job-report {job}", _NODE)
        self.ctl("get queue-report work", "work")
        self.ctl("get scheduling-report", "default")
        self.ctl("get scheduling-report --queue work", "work")
        self.ctl(f"get scheduling-report --job-id {job}", _NODE)
        self.ctl(f"cancel job-set work {job_set}")

    def _cordon(self, target: str, reason: str) -> None:
        self.ctl(f"cordon {target} {reason}")
        job_set, job = self._submit("true")
        self.ctl(f"get job-report {job}", "cordoned")
        self._await(job_set, "queued")
        self.ctl(f"uncordon {target}")
        self._await(job_set, "succeeded")

    def _stop(self, words: str, state: str) -> None:
        job_set, job = self._submit()
        self._await(job_set, "running")
        self.ctl(words.format(job_set=job_set, job=job))
        self._await(job_set, state)
