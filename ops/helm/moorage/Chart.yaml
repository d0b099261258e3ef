apiVersion: v2
name: moorage
description: Moorage's control plane, replicated, on a three-node NATS cluster
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
