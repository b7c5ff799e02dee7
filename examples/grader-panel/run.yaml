# A builder whose work must pass a majority of three independent graders. The ladder needs the four roles, and:
#
#   independentRoles: [[builder, grader-a, grader-b, grader-c]]
#
# From the root of a checkout:
#
#   kubectl create configmap grader-panel --from-file=examples/grader-panel/panel.py --from-file=operator/boundedrun/agent.py
#   kubectl apply -f examples/grader-panel/run.yaml
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata:
  name: grader-panel
spec:
  goal: Write a three-sentence release note for a fix to a parser of durations
  budget: {tokens: 400k, costUSD: 3, wallTime: 20m, attempts: 2} # the graders' spend is part of it
  roles: [builder, grader-a, grader-b, grader-c]
  children: {max: 9} # three rounds of three
  template:
    spec:
      containers:
        - name: agent
          image: python:3.13-slim
          command:
            - sh
            - -ec
            - |
              export PYTHONPATH="$PWD"
              if ! python3 -c 'import httpx, openai' 2>/dev/null; then
                libraries="$(mktemp -d)"
                python3 -m pip install --quiet --target "$libraries" httpx==0.29.0 openai==3.77.0
                PYTHONPATH="$PWD:$libraries"
              fi
              exec python3 panel.py
          workingDir: /app
          volumeMounts: [{name: app, mountPath: /app}]
      volumes:
        - name: app
          configMap:
            name: grader-panel
            items:
              - {key: agent.py, path: boundedrun/agent.py}
              - {key: panel.py, path: panel.py}
