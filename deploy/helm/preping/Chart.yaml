apiVersion: v2
name: preping
description: Builds agents' playbooks for tool servers by practising on them.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
