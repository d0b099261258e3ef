"""Finishes the pod of a job that came through Armada's API, once its number and attempt are known."""

from collections.abc import Collection

from armada_client.armada import submit_pb2 as armada
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1.generated_pb2 import ObjectMeta

from moorage_armada.exposure import Exposure
from moorage_armada.ids import Ids
from moorage_armada.pod_terms import amounts_of, quantity_text
from moorage_armada.submissions import with_job_id
from moorage_core.quantities import CPU, MEMORY
from moorage_core.terms import parse_request
from moorage_wire import executor_pb2 as protocol
from moorage_wire import model_pb2 as model


def pod_name(job_id: str) -> str:
    """The Airflow operator reads logs under this name."""
    return f"armada-{job_id}-0"


def finished(
    stored: model.JobSpec, ids: Ids, job: int, attempt: int, grant: protocol.Grant, floating: Collection[str]
) -> model.JobSpec:
    """A copy with the name, labels, variables, services and ingresses that pods have under Armada."""
    spec = model.JobSpec()
    spec.CopyFrom(stored)
    pod, scheduling, job_id = spec.pod, spec.scheduling, ids.job(job)
    pod.name = pod_name(job_id)
    for pairs in (pod.labels, pod.annotations):
        for key in list(pairs):
            pairs[key] = with_job_id(pairs[key], job_id)
    labels = {
        "armada_job_id": job_id,
        "armada_job_run_id": ids.run(job, attempt),
        "armada_queue_id": scheduling.queue,
        "armada_pod_number": "0",
    }
    annotations = {"armada_jobset_id": scheduling.job_set, "armada_owner": grant.user}
    pod.labels.update(labels, armada_pod_count="1")
    pod.annotations.update(annotations)

    pod_spec = core.PodSpec.FromString(pod.spec)
    pod_spec.restartPolicy = "Never"
    # The class was Moorage's to act on, and the cluster need not have one of that name.
    pod_spec.ClearField("priorityClassName")
    _add_variables(spec, pod_spec, job_id)
    _follow_grant(pod_spec, scheduling, grant, floating)
    pod.spec = pod_spec.SerializeToString()

    item = armada.JobSubmitRequestItem.FromString(pod.origin)
    if item.services or item.ingress:
        meta = ObjectMeta(namespace=pod.namespace, labels=labels, annotations=annotations)
        Exposure(pod, pod_spec, {"armada_job_id": job_id}, meta).add(item)
    return spec


def _add_variables(spec: model.JobSpec, pod: core.PodSpec, job_id: str) -> None:
    scheduling = spec.scheduling
    variables = {"JOB_ID": job_id, "QUEUE": scheduling.queue, "JOB_SET_ID": scheduling.job_set}
    if scheduling.gang_id:
        variables |= {"GANG_ID": scheduling.gang_id, "GANG_CARDINALITY": str(scheduling.gang_size)}
    if scheduling.same:
        variables["GANG_NODE_UNIFORMITY_LABEL_NAME"] = scheduling.same
    variables = {f"ARMADA_{name}": value for name, value in variables.items()}
    spec.env.update(variables | dict(spec.env))
    for container in (*pod.initContainers, *pod.containers):
        own = {variable.name for variable in container.env}
        for name, value in variables.items():
            if name not in own:
                container.env.add(name=name, value=value.replace("$", "$$"))


def _follow_grant(
    pod: core.PodSpec, asked: model.Scheduling, grant: protocol.Grant, floating: Collection[str]
) -> None:
    """A retry may have changed what is booked. The first container gets the difference."""
    resources = pod.containers[0].resources
    for name in (CPU, MEMORY):
        if more := grant.requests.get(name, 0) - parse_request(name, asked.resources.get(name, "0")):
            amount = max(1, amounts_of(resources.requests)[name] + more)
            resources.requests[name].string = resources.limits[name].string = quantity_text(name, amount)
    if grant.time_limit_us:
        pod.activeDeadlineSeconds = -(-grant.time_limit_us // 1_000_000)
    # No node has these, so a kubelet would refuse the pod.
    for name in floating:
        for container in (*pod.initContainers, *pod.containers):
            container.resources.requests.pop(name, None)
            container.resources.limits.pop(name, None)
