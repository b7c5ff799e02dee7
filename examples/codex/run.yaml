# Codex, unmodified and unattended. The preset installs it if the image lacks it.
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata:
  name: codex
spec:
  agent: codex
  goal: Write a haiku about budgets in haiku.txt, read it back, and give it a title in title.txt
  budget: {tokens: 500k, costUSD: 2, wallTime: 15m, attempts: 2}
  template:
    spec:
      containers: [{name: agent, image: "node:22"}]
