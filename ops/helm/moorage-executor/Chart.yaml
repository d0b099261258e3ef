apiVersion: v2
name: moorage-executor
description: Runs Moorage's jobs as pods of this cluster
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
