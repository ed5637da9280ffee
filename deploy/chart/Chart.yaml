apiVersion: v2
name: space
description: Disposable Linux machines for AI agents
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
