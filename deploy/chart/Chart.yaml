apiVersion: v2
name: baccarat
description: A baccarat round service whose every round can be replayed and checked by outsiders
type: application
version: 2.0.0
appVersion: "2.0.0"
kubeVersion: ">=1.27.0-0"
