"""The Kubernetes executor: runs jobs as pods, and places the pods that others create."""
