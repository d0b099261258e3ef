"""A Kubernetes node in Moorage's terms."""

from collections.abc import Iterable, Mapping

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_core import limits
from moorage_core.gpu_models import short_model
from moorage_core.quantities import GPU, MILLI
from moorage_core.resources import JOBS, MODEL_LABEL, POOL_LABEL
from moorage_wire import model_pb2 as model

# Kubernetes' name for how many pods a node takes.
PODS = "pods"

# Set by NVIDIA's feature discovery, and by Google's and Amazon's clusters.
_MODEL_LABELS = (
    "nvidia.com/gpu.product",
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
)


def node_for(
    name: str,
    labels: Mapping[str, str],
    taints: Iterable[core.Taint],
    allocatable: Mapping[str, int],
    taken: Mapping[str, int],
    pool: str = "",
) -> model.Node:
    """Amounts are as `pod_terms.amounts_of` gives them. `taken` is what pods hold that are no jobs."""
    node = model.Node(name=name, labels=labels, runs_images=True, runs_pods=True)
    node.needs_image = node.whole_gpus = True
    # Many clusters have a label of this name that means something else.
    node.labels.pop(POOL_LABEL, None)
    if pool:
        node.labels[POOL_LABEL] = pool
    if product := next(filter(None, map(labels.get, _MODEL_LABELS)), None):
        node.labels.setdefault(MODEL_LABEL, short_model(product))
    node.taints.update({taint.key: taint.value for taint in taints if taint.effect != "PreferNoSchedule"})
    for resource, amount in allocatable.items():
        # No pod requests these, and an installation has only so many names of resources.
        if amount and not resource.startswith("attachable-volumes-"):
            most = limits.GPUS_PER_NODE * MILLI if resource == GPU else limits.AMOUNT
            left = min(most, max(0, amount - taken.get(resource, 0)))
            node.capacity[JOBS if resource == PODS else resource] = left
    return node
