# A service of your own under a budget. The run has no template, so it makes no pod, only a token.
#   kubectl apply -n NAMESPACE -f deployment.yaml
#   boundedrun extend support-bot --cost 100     # the pods go on with the same token
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata:
  name: support-bot
spec:
  budget: {tokens: 500M, costUSD: 100, wallTime: 365d, attempts: 1}
  pause: 0s # A service should refuse its users at once, and not keep them waiting.
  maxRepeats: 1000000000 # Many users may ask the same thing, and that is no loop.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: support-bot
spec:
  replicas: 2
  selector:
    matchLabels: {app: support-bot}
  template:
    metadata:
      labels: {app: support-bot}
    spec:
      containers:
        - name: bot
          image: my-bot:1
          command: [python, bot.py]
          # OPENAI_BASE_URL, OPENAI_API_KEY and the rest. The pods wait until the run is admitted.
          envFrom:
            - secretRef: {name: boundedrun-token-support-bot}
