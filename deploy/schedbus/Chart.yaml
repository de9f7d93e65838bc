apiVersion: v2
name: schedbus
description: Kubernetes' shared informer, out of the process
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0"
