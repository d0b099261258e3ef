"""What a pod's status says of its attempt."""

from typing import NamedTuple

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_core import limits
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_wire import model_pb2 as model

_HOPELESS = ("InvalidImageName", "ErrImageNeverPull")
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable")
# What registries say when no other node or try would do better.
_NO_SUCH_IMAGE = ("not found", "manifest unknown", "denied", "unauthorized", "does not exist")
_NOT_STARTED = ("StartError", "ContainerCannotRun")
_NODE_GAVE_UP = ("Evicted", "Preempting", "Shutdown", "Terminated", "NodeShutdown", "NodeLost")


class Ending(NamedTuple):
    cause: model.Cause
    exit_code: int = NO_EXIT_CODE
    detail: str = ""


class Ended(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


def is_finished(pod: core.Pod) -> bool:
    return pod.status.phase in ("Succeeded", "Failed")


def is_being_deleted(pod: core.Pod) -> bool:
    return bool(pod.metadata.deletionTimestamp.seconds)


def was_cut_short(pod: core.Pod) -> bool:
    """Its deletion came before its end, so even an exit code of 0 is only an answer to TERM."""
    asked = pod.metadata.deletionTimestamp.seconds - pod.metadata.deletionGracePeriodSeconds
    return is_being_deleted(pod) and (
        not is_finished(pod) or first_state(pod).terminated.finishedAt.seconds > asked
    )


def statuses_of(pod: core.Pod) -> list[core.ContainerStatus]:
    return [*pod.status.initContainerStatuses, *pod.status.containerStatuses]


def state_of(pod: core.Pod, container: str) -> core.ContainerState:
    return next((one.state for one in statuses_of(pod) if one.name == container), core.ContainerState())


def first_state(pod: core.Pod) -> core.ContainerState:
    return state_of(pod, next((container.name for container in pod.spec.containers), ""))


def start_of(pod: core.Pod) -> int:
    """When its first container began to run, in seconds since 1970. 0 if it has not."""
    state = first_state(pod)
    if state.terminated.reason in _NOT_STARTED:
        return 0
    return max(0, int(state.running.startedAt.seconds or state.terminated.startedAt.seconds))


def exit_code_of(pod: core.Pod) -> int:
    state = first_state(pod)
    return int(state.terminated.exitCode) if state.HasField("terminated") else NO_EXIT_CODE


def ending_of(pod: core.Pod) -> Ending:
    """For a pod that has finished."""
    reason, message = pod.status.reason, pod.status.message
    if pod.status.phase == "Succeeded":
        return Ending(model.CAUSE_EXITED, 0)
    if reason == "DeadlineExceeded":
        return Ending(model.CAUSE_TIME_LIMIT, exit_code_of(pod))
    if reason == "Evicted" and ("exceeds the" in message or "exceeded its local" in message):
        return Ending(model.CAUSE_SIGNALLED, exit_code_of(pod), message)
    if disruption := disruption_of(pod) or (reason in _NODE_GAVE_UP and (message or reason)):
        return Ending(model.CAUSE_EVICTED, exit_code_of(pod), disruption)
    if reason.startswith("OutOf"):
        return Ending(model.CAUSE_UNPLACED, detail=message)
    sidecars = {one.name for one in pod.spec.initContainers if one.restartPolicy == "Always"}
    failed = [one for one in statuses_of(pod) if one.state.terminated.exitCode and one.name not in sidecars]
    if failed:
        return container_ending(pod, min(failed, key=lambda one: one.state.terminated.reason != "OOMKilled"))
    # With a reason and no container's end, the kubelet refused it.
    return Ending(model.CAUSE_RETURNED if reason else model.CAUSE_EXIT_UNKNOWN, detail=message or reason)


def container_ending(pod: core.Pod, status: core.ContainerStatus) -> Ending:
    end, containers = status.state.terminated, (*pod.spec.initContainers, *pod.spec.containers)
    detail = end.message.strip()
    if status.name != pod.spec.containers[0].name:
        detail = f"In container {status.name}. {detail}".strip()
    if end.reason == "OOMKilled" and end.exitCode:
        limit = next(one for one in containers if one.name == status.name).resources.limits.get("memory")
        advice = f"Its limit was {limit.string}. Ask for more memory." if limit else "Its node ran out."
        return Ending(model.CAUSE_OUT_OF_MEMORY, end.exitCode, f"{detail} {advice}".strip())
    if end.reason in _NOT_STARTED:
        is_missing = "not found" in detail or "no such file" in detail
        return Ending(model.CAUSE_START_FAILED, 127 if is_missing else 126, detail[-limits.DETAIL_LENGTH :])
    if end.reason == "ContainerStatusUnknown":
        return Ending(model.CAUSE_EXIT_UNKNOWN, detail=detail)
    return Ending(model.CAUSE_SIGNALLED if end.signal else model.CAUSE_EXITED, end.exitCode, detail)


def disruption_of(pod: core.Pod) -> str:
    for condition in pod.status.conditions:
        if (condition.type, condition.status) == ("DisruptionTarget", "True"):
            return str(condition.message or condition.reason)
    return ""


def report_of(pod: core.Pod) -> model.PodReport:
    report = model.PodReport()
    for status in statuses_of(pod):
        if status.state.HasField("terminated"):
            end = status.state.terminated
            message = end.message[: limits.DETAIL_LENGTH]
            report.containers.add(
                name=status.name, exit_code=end.exitCode, reason=end.reason, message=message
            )
    return report


def obstacle_of(pod: core.Pod, stuck_after: float, image_patience: float) -> tuple[float, Ending] | None:
    """If it has yet to start: how long it may stay as it is, and how it then ends."""
    statuses = statuses_of(pod)
    waiting = [
        one.state.waiting for one in statuses if one.state.waiting.reason not in ("", "PodInitializing")
    ]
    for state in waiting:
        words = f"{state.reason}: {state.message}".strip(": ")
        if state.reason in _HOPELESS:
            return 0, Ending(model.CAUSE_START_FAILED, detail=f"Its image cannot be used. {words}")
        if state.reason in _PULL_FAILURES:
            final = any(sign in state.message.lower() for sign in _NO_SUCH_IMAGE)
            cause = model.CAUSE_START_FAILED if final else model.CAUSE_RETURNED
            patience = image_patience if final else stuck_after
            return patience, Ending(cause, detail=f"Its image cannot be pulled. {words}")
    sidecars = {one.name for one in pod.spec.initContainers if one.restartPolicy == "Always"}
    is_preparing = any(one.state.HasField("running") and one.name not in sidecars for one in statuses)
    if pod.status.phase == "Running" or (is_preparing and not waiting):
        return None
    if not pod.status.startTime.seconds:
        return stuck_after, Ending(model.CAUSE_RETURNED, detail="Its node's kubelet never took up its pod.")
    words = f"{waiting[0].reason}: {waiting[0].message}".strip(": ") if waiting else "Pending"
    return stuck_after, Ending(model.CAUSE_RETURNED, detail=f"Its pod was stuck. {words}")
