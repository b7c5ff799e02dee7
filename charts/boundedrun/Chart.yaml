apiVersion: v2
name: boundedrun
description: Run any LLM agent on Kubernetes under a budget that it cannot exceed
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [llm, agents, budget, operator]
