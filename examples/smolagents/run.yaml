# A smolagents CodeAgent. It runs the Python that the model writes, and has no checkpoint code.
apiVersion: boundedrun.dev/v1alpha1
kind: BoundedRun
metadata:
  name: smolagents
spec:
  goal: Find the first prime number above one million
  budget: {tokens: 500k, costUSD: 2, wallTime: 15m, attempts: 2}
  template:
    spec:
      containers:
        - name: agent
          image: python:3.12
          command:
            - sh
            - -ec
            - |
              if ! python3 -c 'import smolagents' 2>/dev/null; then
                tools="$(mktemp -d)"
                python3 -m venv "$tools"
                "$tools/bin/pip" install --quiet 'smolagents[openai]==1.26.0'
                PATH="$tools/bin:$PATH"
              fi
              exec python3 - <<'AGENT'
              import os
              from pathlib import Path

              from smolagents import CodeAgent, OpenAIModel

              goal = Path(os.environ["BOUNDEDRUN_BRIEF"]).read_text()
              print(CodeAgent(tools=[], model=OpenAIModel("worker")).run(goal))
              AGENT
