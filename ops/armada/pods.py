"""Pods on a real kubelet under Armada's executor, seen through armadactl and through the SDK."""

import os
import signal
import uuid
from collections.abc import Iterator

from armada_client.armada import event_pb2 as events

from moorage import JobSpec
from ops.armada.cluster import EXECUTOR_SETTINGS, kubernetes, prepare_cluster
from ops.armada.stage import Json, Peer, Result, Stage, a_pod, attempt, staged
from ops.kubelet import IMAGE, NODE
from tests.support.waiting import wait_until

_PODS = "/api/v1/namespaces/default/pods"
_LOSS_SECONDS = "20"
_BEGINNING = ["Submitted", "Queued", "Leased", "Pending", "Running"]


def check(peer: Peer) -> Iterator[Result]:
    prepare_cluster()
    with staged(peer, "--no-executor", env={"MOORAGE_ARMADA_LOSS_SECONDS": _LOSS_SECONDS}) as stage:
        pods = _Pods(stage)
        for name, step in (
            ("a pod succeeds", pods.succeed),
            ("a pod fails with its exit code", pods.fail),
            ("a pod is killed for memory", pods.exhaust_memory),
            ("a pod is cancelled", pods.cancel),
            ("a pod outlasts restarts of the executor and the executor-api", pods.outlast_restarts),
            ("a native job runs, and is tried again with more memory", pods.run_native),
            ("a native gang runs", pods.run_gang),
            ("a pod from before the move finishes undisturbed", pods.inherit),
            ("a silent executor loses its pod, and removes it on its return", pods.fall_silent),
        ):
            if peer.only in name:
                yield attempt(name, step)


class _Pods:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._job_set = stage, 0
        self._executor = stage.start_executor("executor", EXECUTOR_SETTINGS)
        stage.run("armadactl", "create", "queue", "work")

    def succeed(self) -> None:
        job = self._submit("echo $ARMADA_JOB_ID")
        assert self._ending()[0] == ["Succeeded"]
        assert kubernetes("GET", f"{_PODS}/armada-{job}-0/log") == f"{job}\n"

    def fail(self) -> None:
        self._submit("exit 3")
        kinds, last = self._ending()
        assert kinds == ["Failed"] and last["containerStatuses"][0]["exitCode"] == 3, last

    def exhaust_memory(self) -> None:
        self._submit("sleep 2; exec tail /dev/zero")
        kinds, last = self._ending()
        assert kinds == ["Failed"] and last["cause"] == events.OOM and last["failureCategory"] == "oom", last

    def cancel(self) -> None:
        job = self._start("sleep 600")
        self._stage.run("armadactl", "cancel", "job", "work", self._job_set, job)
        assert self._ending()[0] == ["Cancelling", "Cancelled"]
        wait_until(lambda: not self._uids(job))

    def outlast_restarts(self) -> None:
        job = self._start("sleep 30")
        before = self._uids(job)
        os.kill(self._stage.installation.pid("executor-api"), signal.SIGKILL)
        self._executor.kill()
        self._executor.wait()
        self._executor = self._stage.start_executor("executor", EXECUTOR_SETTINGS)
        assert self._ending()[0] == ["Succeeded"] and self._uids(job) == before

    def run_native(self) -> None:
        command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=60M", "count=1"]
        spec = JobSpec(command, image=IMAGE, cpu=0.1, memory="32Mi", retries=1, grow_memory=4)
        ended = self._stage.client.run(spec, timeout=180)
        assert ended.state == "succeeded" and ended.attempts[0].cause == "out-of-memory", ended

    def run_gang(self) -> None:
        spec = JobSpec(["sh", "-c", 'test -n "$MASTER_ADDR"'], image=IMAGE, cpu=0.1, nodes=2)
        assert (ended := self._stage.client.run(spec, timeout=180)).state == "succeeded", ended

    def inherit(self) -> None:
        labels = {"armada_job_id": "old", "armada_job_run_id": str(uuid.uuid4()), "armada_queue_id": "work"}
        metadata = {"name": "armada-old-0", "labels": labels, "annotations": {"armada_jobset_id": "old"}}
        spec = a_pod("sleep 20", IMAGE, nodeName=NODE, restartPolicy="Never")
        kubernetes("POST", _PODS, {"metadata": metadata, "spec": spec})
        wait_until(lambda: self._stage.client.nodes(cordoned=True))
        self.succeed()
        assert kubernetes("GET", f"{_PODS}/armada-old-0")["status"]["phase"] == "Succeeded"

    def fall_silent(self) -> None:
        job = self._start("sleep 600")
        self._executor.send_signal(signal.SIGSTOP)
        try:
            assert self._ending()[0] == ["LeaseExpired", "Failed"]
        finally:
            self._executor.send_signal(signal.SIGCONT)
        wait_until(lambda: not self._uids(job))
        self.succeed()

    def _submit(self, script: str) -> str:
        self._job_set += 1
        return self._stage.submit("work", str(self._job_set), a_pod(script, IMAGE))

    def _start(self, script: str) -> str:
        job = self._submit(script)
        wait_until(lambda: self._stage.client.jobs(job_set=str(self._job_set), states=["running"]))
        return job

    def _ending(self) -> tuple[list[str], Json]:
        """The kinds of the events that follow the start, and the last event."""
        self._stage.client.wait(job_set=str(self._job_set), timeout=180)
        seen = self._stage.watch("work", str(self._job_set))
        kinds = [kind for kind, _ in seen]
        assert kinds[: len(_BEGINNING)] == _BEGINNING, kinds
        return kinds[len(_BEGINNING) :], seen[-1][1]

    def _uids(self, job: str) -> list[str]:
        pods = kubernetes("GET", f"{_PODS}?labelSelector=armada_job_id={job}")["items"]
        return [pod["metadata"]["uid"] for pod in pods]
