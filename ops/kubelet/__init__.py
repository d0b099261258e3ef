"""A one-node Kubernetes cluster with a real kubelet, shut away from the rest of the machine."""

# The one image there is: busybox and its commands. Nothing can be pulled.
IMAGE = "localhost/busybox:testbed"
NODE = "localhost"
