"""One entry of a lease message, as the lease from which Armada's executor makes a pod."""

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.api.networking.v1 import generated_pb2 as networking
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1.generated_pb2 import ObjectMeta

from moorage_armada.ids import Ids
from moorage_armada.manifests import is_native, pod_for
from moorage_core.errors import InvalidInput
from moorage_core.queues import Queues
from moorage_core.references import DEFAULT_QUEUE
from moorage_core.resources import DEFAULT_POOL, POOL_LABEL
from moorage_core.rights import Rights
from moorage_platform.settings import Settings
from moorage_wire import armada_executor_pb2 as wire
from moorage_wire import executor_pb2 as protocol
from moorage_wire import model_pb2 as model

_UNIFORMITY = "ARMADA_GANG_NODE_UNIFORMITY_LABEL"
# The executor drops a lease without a job set.
_NO_JOB_SET = "none"


def check_rights(spec: model.JobSpec, queues: Queues) -> None:
    """This executor lets a pod do anything, so its queue must be one that somebody chose to open."""
    is_in_default = spec.scheduling.queue in ("", DEFAULT_QUEUE)
    if (
        is_in_default
        and not is_native(spec)
        and Rights("", (), (), queues).may(model.VERB_SUBMIT, DEFAULT_QUEUE)
    ):
        raise InvalidInput(
            f"queue: Armada's executor runs no pod spec from {DEFAULT_QUEUE!r} while every user may submit "
            "there. Use another queue."
        )


def run_lease(
    leases: protocol.Leases, entry: int, node: model.Node, preemptible: bool, ids: Ids, settings: Settings
) -> wire.RunLease:
    """Raises for a job that this executor cannot run."""
    spec, number = leases.specs[leases.spec[entry]], leases.job[entry]
    if spec.files:
        raise InvalidInput("files: Armada's executor cannot put input files in place. Put them in the image.")
    if entry in leases.inputs:
        raise InvalidInput("needs: Armada's executor cannot tell a job its chunks. Select other nodes.")
    lease = wire.RunLease(
        queue=spec.scheduling.queue or DEFAULT_QUEUE,
        job_set=spec.scheduling.job_set or _NO_JOB_SET,
        user=leases.grants[leases.grant[entry]].user,
        run=ids.run(number, leases.attempt[entry]),
    )
    job = lease.job
    job.id, job.metadata.namespace = ids.job(number), spec.pod.namespace or settings.armada_namespace
    if is_native(spec) and entry in leases.rendezvous:
        _add_rendezvous(job, leases.rendezvous[entry], ids.job(number - leases.member[entry]))
    pod = pod_for(leases, entry)
    if is_native(spec):
        pod.spec.automountServiceAccountToken = False
    # kube-scheduler does the binding.
    pod.spec.nodeSelector[settings.armada_node_label] = node.labels.get(settings.armada_node_label, node.name)
    # A class of the user's choosing would let the pod evict others' pods.
    pod.spec.priorityClassName = settings.armada_priority_class
    pod.spec.ClearField("priority")
    job.main.pod.spec.CopyFrom(pod.spec)

    job.metadata.labels.update(pod.metadata.labels, armada_preemptible=str(preemptible).lower())
    annotations = job.metadata.annotations
    annotations.update(pod.metadata.annotations)
    annotations["armadaproject.io/pool"] = node.labels.get(POOL_LABEL, DEFAULT_POOL)
    if label := spec.scheduling.same:
        annotations.update({f"{_UNIFORMITY}_NAME": label, f"{_UNIFORMITY}_VALUE": node.labels.get(label, "")})
    for service in map(core.Service.FromString, spec.pod.services):
        _add_object(job, service.metadata).service = service.spec.SerializeToString()
    for ingress in map(networking.Ingress.FromString, spec.pod.ingresses):
        _add_object(job, ingress.metadata).ingress = ingress.spec.SerializeToString()
    return lease


def _add_rendezvous(job: wire.LeasedJob, rendezvous: protocol.Rendezvous, first_id: str) -> None:
    """The first member is reached through a Service of its own. The port tells its attempts apart."""
    name = f"gang-{first_id}-{rendezvous.port}"
    rendezvous.address = f"{name}.{job.metadata.namespace}.svc"
    if job.id == first_id:
        spec = core.ServiceSpec(clusterIP="None", publishNotReadyAddresses=True)
        _add_object(job, ObjectMeta(name=name)).service = spec.SerializeToString()


def _add_object(job: wire.LeasedJob, meta: ObjectMeta) -> wire.FurtherObject:
    """Only in the pod's namespace, since the executor creates it with its own rights."""
    metadata = wire.Metadata(
        namespace=job.metadata.namespace, name=meta.name, labels=meta.labels, annotations=meta.annotations
    )
    return job.objects.add(metadata=metadata)
