# What `boundedrun demo --ui` applies. The runs are real; only the provider is simulated.
apiVersion: boundedrun.dev/v1alpha1
kind: BudgetQuota
metadata: {name: default, namespace: payments}
spec: {costUSD: {perDay: 25, perMonth: 400}, maxRun: {costUSD: 10, wallTime: 8h}, maxRunning: 5}
---
apiVersion: boundedrun.dev/v1alpha1
kind: BudgetQuota
metadata: {name: default, namespace: search}
spec: {costUSD: {perDay: 15, perMonth: 200}}
---
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata: {name: fix-flaky-tests, namespace: payments, labels: {team: payments}}
spec:
  goal: Find why the checkout tests fail one time in ten, and fix the cause
  budget: {tokens: 20M, costUSD: 0.75, wallTime: 1h, attempts: 2}
  record: Content
  template: {spec: {containers: [{name: agent, image: agent, command: $agent, args: [--turns=75]}]}}
---
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata: {name: migrate-billing-api, namespace: payments, labels: {team: payments}}
spec:
  goal: Move the billing service from the v1 invoices API to v2
  budget: {tokens: 20M, costUSD: 1.2, wallTime: 2h, attempts: 3}
  workspace: {size: 1Gi}
  template:
    spec:
      containers:
        - name: agent
          image: agent
          command: $agent
          args: [--turns=150, --stumble-at=40, List the callers of v1, Write the v2 client, Move invoices, Move refunds,
            Move credit notes, Update the contract tests, Remove the v1 client]
---
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata: {name: tune-ranking, namespace: search, labels: {team: search}}
spec:
  goal: Raise recall on the long-tail queries without slowing the median
  budget: {tokens: 50M, costUSD: 4, wallTime: 1h, attempts: 3}
  template:
    spec:
      containers:
        - {name: agent, image: agent, command: $agent, args: [--turns=220, --hurry=60, Build the query set, Measure the baseline, Try synonyms, Try a reranker, Write it up]}
---
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata: {name: survey-papers, namespace: research, labels: {team: research}}
spec:
  goal: Read this month's papers on retrieval, and summarise what is new
  budget: {tokens: 10M, costUSD: 3, wallTime: 45m, attempts: 2}
  template: {spec: {containers: [{name: agent, image: agent, command: $agent, args: [--turns=140, --hurry=25, --pace=8]}]}}
---
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata: {name: update-changelog, namespace: search, labels: {team: search}}
spec:
  goal: Write the release notes from the merged pull requests
  budget: {tokens: 2M, costUSD: 1, wallTime: 15m, attempts: 2}
  template: {spec: {containers: [{name: agent, image: agent, command: $agent, args: [--turns=16, Read the pull requests, Write the notes]}]}}
---
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata: {name: grade-answers, namespace: research, labels: {team: research}}
spec:
  goal: Grade last night's answers against the rubric
  roles: [worker, grader]
  startTimeout: 8h
  budget: {tokens: 2M, costUSD: 2, wallTime: 30m, attempts: 2}
  template: {spec: {containers: [{name: agent, image: agent, command: $agent, args: [--turns=20]}]}}
---
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedBatch
metadata: {name: bug-backlog, namespace: search, labels: {team: search}}
spec:
  budget: {tokens: 50M, costUSD: 5, wallTime: 1h}
  parallelism: 2
  items:
    - {name: empty-query, goal: An empty query gives a 500}
    - {name: accents, goal: Accents are dropped from suggestions}
    - {name: last-page, goal: The last page repeats a result}
    - {name: date-filter, goal: The date filter ignores the time zone}
    - {name: highlights, goal: Highlights split a word in two}
    - {name: stale-facets, goal: Facet counts lag behind deletions}
    - {name: long-titles, goal: Long titles overflow the card}
    - {name: quoted-phrases, goal: Quoted phrases match out of order}
  run:
    budget: {tokens: 5M, costUSD: 0.6, wallTime: 10m, attempts: 2}
    template: {spec: {containers: [{name: agent, image: agent, command: $agent, args: [--turns=24, --hurry=12, --pace=10]}]}}
