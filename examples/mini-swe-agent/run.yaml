# mini-swe-agent, unmodified and unattended. The preset installs it if the image lacks it.
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata:
  name: mini-swe-agent
spec:
  agent: mini-swe-agent
  goal: Write a haiku about budgets in haiku.txt
  budget: {tokens: 500k, costUSD: 2, wallTime: 15m, attempts: 2}
  template:
    spec:
      containers: [{name: agent, image: "python:3.12"}]
