# Made from the models by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: boundedruns.boundedrun.dev
spec:
  group: boundedrun.dev
  scope: Namespaced
  names:
    kind: BoundedRun
    plural: boundedruns
    singular: boundedrun
    shortNames:
    - br
    - brun
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      jsonPath: .status.phase
      type: string
    - name: Reason
      jsonPath: .status.reason
      type: string
    - name: Tokens
      jsonPath: .status.columns.tokens
      type: string
    - name: Cost
      jsonPath: .status.columns.cost
      type: string
    - name: Time
      jsonPath: .status.columns.time
      type: string
    - name: Attempts
      jsonPath: .status.columns.attempts
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    - name: Calls
      jsonPath: .status.columns.calls
      type: string
      priority: 1
    - name: Ladder
      jsonPath: .spec.ladder
      type: string
      priority: 1
    - name: Message
      jsonPath: .status.message
      type: string
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Runs an agent as a Job under a budget of tokens, dollars, time and attempts that it cannot
          exceed.
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The agent, its goal and its ceilings.
            properties:
              goal:
                description: What the agent is to do. It is written into the agent's brief and into the handoff.
                maxLength: 16384
                type: string
              agent:
                enum:
                - aider
                - claude-code
                - codex
                - gemini-cli
                - mini-swe-agent
                - opencode
                maxLength: 63
                type: string
                description: A preset, which runs that agent on the goal. `template` then needs only an image.
              budget:
                description: The ceilings. Raise the one that was hit to resume the run.
                properties:
                  tokens:
                    description: 'The most tokens in and out, cached input and reasoning too: an integer, or a string
                      with `k` or `M`.'
                    maxLength: 24
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of tokens that is not negative, such as 200000, 50k or 1.5M
                      rule: 'type(self) == int ? self >= 0 && self <= 1000000000000000 : self.matches(r''^([0-9]{1,15}|[0-9]{1,9}(\.[0-9]{1,3})?k|[0-9]{1,9}(\.[0-9]{1,6})?M)$'')'
                  costUSD:
                    description: The most dollars that the run may spend, as a plain number.
                    maximum: 1000000
                    minimum: 0
                    type: number
                  wallTime:
                    description: How long the agent's pods may run, added up across starts. More than ten years
                      counts as ten.
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with a unit (s, m, h or d), such as 90s, 30m or 1h30m
                      rule: self.matches(r'^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$')
                    - message: must be longer than zero
                      rule: self.matches('[1-9]')
                  attempts:
                    description: The run is exhausted when this many starts have failed.
                    maximum: 1000
                    minimum: 1
                    type: integer
                    format: int64
                  calls:
                    maximum: 1000000000000
                    minimum: 0
                    type: integer
                    description: The most billed model calls and upstream requests together. Without it there is
                      no such ceiling.
                    format: int64
                required:
                - tokens
                - costUSD
                - wallTime
                - attempts
                type: object
              template:
                description: The agent's pod. An edit applies from the next start. With none, see `status.tokenSecret`.
                properties:
                  metadata:
                    description: Labels and annotations for the pod.
                    properties:
                      labels:
                        additionalProperties:
                          type: string
                        description: The pod's labels.
                        type: object
                      annotations:
                        additionalProperties:
                          type: string
                        description: The pod's annotations.
                        type: object
                    type: object
                  spec:
                    description: Any pod spec.
                    properties:
                      containers:
                        description: The agent is the one named `agent`, else the first.
                        items:
                          properties:
                            name:
                              description: The container's name.
                              type: string
                            image:
                              description: Its image. The embedded cluster ignores it.
                              type: string
                          required:
                          - name
                          - image
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        minItems: 1
                        type: array
                    required:
                    - containers
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
              exit:
                description: 'For a run with no template: reports that its agent has exited, as `boundedrun wrap`
                  does.'
                properties:
                  start:
                    description: The start that it ends, as in `status.start.number`. A report on an earlier start
                      is ignored.
                    minimum: 1
                    type: integer
                    format: int64
                  code:
                    description: The agent's exit code.
                    maximum: 255
                    minimum: 0
                    type: integer
                    format: int64
                  result:
                    maxLength: 4096
                    type: string
                    description: What the agent wrote to `$BOUNDEDRUN_RESULT`, for `status.result`.
                required:
                - start
                - code
                type: object
              ladder:
                description: The FleetLadder that serves the roles and upstreams.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                default: default
              roles:
                description: The roles that the agent may name as its model. The first is its main role.
                items:
                  maxLength: 63
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                  type: string
                maxItems: 16
                type: array
                default:
                - worker
              aliases:
                additionalProperties:
                  maxLength: 63
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                  type: string
                description: Maps a model name that is fixed in the agent's code to a role. A `*` in it stands for
                  any text.
                maxProperties: 64
                type: object
              upstreams:
                description: Providers of type `http` that the agent may reach at `/upstream/NAME/`.
                items:
                  maxLength: 63
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                  type: string
                maxItems: 32
                type: array
              fallback:
                description: 'When to step down: `Immediately`, after waiting a duration for the top rung, or `Never`.'
                maxLength: 48
                type: string
                x-kubernetes-validations:
                - message: must be Immediately, Never, or a duration such as 2m
                  rule: self in ['Immediately', 'Never'] || self.matches(r'^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$')
                default: Immediately
              maxOutputTokens:
                description: The output cap of a request that sets none.
                maximum: 10000000
                minimum: 16
                type: integer
                format: int64
                default: 32000
              cache:
                description: Whether answers to temperature 0, embeddings and cacheable GETs are reused within this
                  run.
                enum:
                - Deterministic
                - Never
                type: string
                default: Deterministic
              promptCache:
                description: Whether the gateway asks providers to cache the prompts of an agent that does not ask
                  for itself.
                enum:
                - Auto
                - Never
                type: string
                default: Auto
              record:
                description: What the history keeps of each call. With `Content` it keeps prompts and answers too.
                enum:
                - Metadata
                - Content
                type: string
                default: Metadata
              roundsPerEpisode:
                description: The most calls under one `x-boundedrun-episode` name in one start.
                maximum: 10000
                minimum: 1
                type: integer
                format: int64
                default: 4
              maxRepeats:
                maximum: 1000000000
                minimum: 2
                type: integer
                description: 'Calls in a row with nothing new, before `NoProgress`. Without it: 20, or 50 of the
                  same request.'
                format: int64
              notices:
                type: boolean
                description: Whether the model is told what is left at 50% and 80%, and to wrap up at 95%. On with
                  `agent`.
              verify:
                description: The exit check. It cannot be changed or removed.
                properties:
                  command:
                    description: The run succeeds only if this exits 0. It runs in the workspace, if there is one.
                    items:
                      maxLength: 8192
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                  image:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: Defaults to the agent's image.
                  timeout:
                    description: The check fails after this long. It is not charged to the wall time.
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with a unit (s, m, h or d), such as 90s, 30m or 1h30m
                      rule: self.matches(r'^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$')
                    - message: must be longer than zero
                      rule: self.matches('[1-9]')
                    default: 10m
                  protect:
                    description: Files or folders of the workspace that must be as they were before the agent first
                      started.
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be a path inside the workspace, relative to it
                        rule: '!self.startsWith(''/'') && !self.matches(r''(^|/)\.\.(/|$)'')'
                      - message: 'must name a file or a folder: patterns are not expanded'
                        rule: '!self.matches(''[*?]'')'
                    maxItems: 32
                    type: array
                required:
                - command
                type: object
              workspace:
                description: A volume that outlasts attempts and exhaustion. With `agent`, the default is one of
                  1Gi.
                properties:
                  size:
                    maxLength: 16
                    type: string
                    x-kubernetes-validations:
                    - message: must be a size such as 500Mi or 1Gi
                      rule: self.matches(r'^[0-9]+(\.[0-9]+)?([KMGT]i|[kMGT])$')
                    description: Makes a PersistentVolumeClaim of this size, which is deleted with the run.
                  storageClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: The storage class of that PersistentVolumeClaim.
                  claimName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: Uses a PersistentVolumeClaim of your own, which is never deleted.
                type: object
                x-kubernetes-validations:
                - message: needs one of size and claimName
                  rule: has(self.size) != has(self.claimName)
              change:
                maxLength: 253
                minLength: 1
                type: string
                description: Runs in a namespace with the same value share one record of which models built and
                  graded.
              handoff:
                description: How the handoff is written.
                properties:
                  summarize:
                    description: Reserves part of the budget for one call that summarises the last conversation
                      into status.
                    type: boolean
                type: object
              inbox:
                description: New work, given in order at each checkpoint, or else to the agent's model. 512 KiB
                  in all.
                items:
                  description: New work for a running agent.
                  properties:
                    id:
                      description: What the agent names in `ack` once the work is finished.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    text:
                      description: A description of the work.
                      maxLength: 4096
                      type: string
                      x-kubernetes-validations:
                      - message: 'cannot be changed: give new work a new id'
                        rule: self == oldSelf
                  required:
                  - id
                  - text
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-map-keys:
                - id
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: 'may hold 512 KiB of text in all: remove the items that status.acknowledged lists, or
                    put long texts in the workspace'
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() && self == oldSelf.value() || self.map(i, size(bytes(i.text)) + 5 * size(i.text.findAll(r'[<>&\x00-\x08\x0b-\x1f]'))).sum()
                    <= 524288 || oldSelf.hasValue() && size(self) < size(oldSelf.value())
              pause:
                description: How long an exhausted agent with no checkpoint is kept waiting for an extension. `0s`
                  stops it.
                maxLength: 48
                type: string
                x-kubernetes-validations:
                - message: must be a duration with a unit (s, m, h or d), such as 90s, 30m or 1h30m
                  rule: self.matches(r'^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$')
                - message: must be at most 24h
                  rule: 'self.findAll(''[0-9]+(?:[.][0-9]+)?[smhd]'').map(part, double(part.substring(0, size(part)
                    - 1)) * (part.endsWith(''d'') ? 86400.0 : part.endsWith(''h'') ? 3600.0 : part.endsWith(''m'')
                    ? 60.0 : 1.0)).sum() <= 86400.0'
                default: 1h
              freeze:
                description: Adds a sidecar that stops the agent's processes once it has given up on a paused call.
                type: boolean
              suspend:
                description: Stops the agent at its next checkpoint. Unset it to resume.
                type: boolean
              resumes:
                description: Raise it by one to resume a run that was exhausted by something other than its budget.
                minimum: 0
                type: integer
                format: int64
              startTimeout:
                description: How long to wait for a ladder, a live rung, or a pod that cannot start.
                maxLength: 48
                type: string
                x-kubernetes-validations:
                - message: must be a duration with a unit (s, m, h or d), such as 90s, 30m or 1h30m
                  rule: self.matches(r'^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$')
                - message: must be longer than zero
                  rule: self.matches('[1-9]')
                default: 5m
              queueTimeout:
                description: How long to wait for quota, a slot, a queue such as Kueue, or a node.
                maxLength: 48
                type: string
                x-kubernetes-validations:
                - message: must be a duration with a unit (s, m, h or d), such as 90s, 30m or 1h30m
                  rule: self.matches(r'^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$')
                - message: must be longer than zero
                  rule: self.matches('[1-9]')
                default: 24h
              children:
                description: Lets the agent start child runs on part of its budget. It cannot be added or removed
                  later.
                properties:
                  max:
                    description: How many children one run may start in all.
                    maximum: 1000
                    minimum: 0
                    type: integer
                    format: int64
                    default: 20
                  depth:
                    description: How many generations there may be. With 2, its children may have children.
                    maximum: 4
                    minimum: 1
                    type: integer
                    format: int64
                    default: 1
                  env:
                    description: The variables that a parent may set for a child.
                    items:
                      maxLength: 128
                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      type: string
                      x-kubernetes-validations:
                      - message: is a variable that boundedrun sets
                        rule: '!self.matches(r''^(BOUNDEDRUN_.*|(OPENAI|ANTHROPIC|GEMINI|GOOGLE_GEMINI)_(API_KEY|API_BASE|API_URL|BASE_URL))$'')'
                    maxItems: 32
                    type: array
                type: object
              parent:
                description: Set by the operator on a batch's items and a run's children, which book their budgets
                  from it.
                properties:
                  kind:
                    description: Its kind.
                    enum:
                    - BoundedBatch
                    - BoundedRun
                    type: string
                  name:
                    description: Its name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  uid:
                    description: Its UID. An object made again under the same name is another one.
                    maxLength: 64
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                - uid
                type: object
              gracePeriod:
                description: How long a stopped agent has to checkpoint before it is cancelled.
                maxLength: 48
                type: string
                x-kubernetes-validations:
                - message: must be a duration with a unit (s, m, h or d), such as 90s, 30m or 1h30m
                  rule: self.matches(r'^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$')
                default: 30s
              ttlSecondsAfterSuccess:
                minimum: 0
                type: integer
                description: Deletes the run this long after it succeeds, unless Argo CD or Flux would make it again.
                format: int64
            required:
            - budget
            type: object
            x-kubernetes-validations:
            - fieldPath: .template
              message: cannot be added or removed
              rule: has(self.template) == has(oldSelf.template)
            - fieldPath: .verify
              message: 'needs spec.template: the check runs in a pod like the agent''s'
              rule: has(self.template) || !has(self.verify)
            - fieldPath: .children
              message: 'needs spec.template: a child runs its parent''s pod'
              rule: has(self.template) || !has(self.children)
            - fieldPath: .children
              message: 'cannot be added or removed: set its max'
              rule: has(self.children) == has(oldSelf.children)
            - fieldPath: .workspace
              message: 'needs spec.template: only the run''s own pods can mount it'
              rule: has(self.template) || !has(self.workspace)
            - fieldPath: .exit
              message: is only for a run with no template
              rule: '!has(self.template) || !has(self.exit)'
            - fieldPath: .verify
              message: 'cannot be changed, added or removed: a run must pass the check that it began with'
              rule: has(self.verify) == has(oldSelf.verify) && (!has(self.verify) || self.verify == oldSelf.verify)
            - fieldPath: .workspace
              message: 'cannot be changed, added or removed: it holds the run''s work'
              rule: has(self.workspace) == has(oldSelf.workspace) && (!has(self.workspace) || self.workspace ==
                oldSelf.workspace)
            - fieldPath: .agent
              message: 'cannot be changed, added or removed: the workspace holds its session'
              rule: has(self.agent) == has(oldSelf.agent) && (!has(self.agent) || self.agent == oldSelf.agent)
            - fieldPath: .change
              message: 'cannot be changed, added or removed: the record of who built and graded is kept under it'
              rule: has(self.change) == has(oldSelf.change) && (!has(self.change) || self.change == oldSelf.change)
            - fieldPath: .parent
              message: 'cannot be changed, added or removed: the run''s budget is booked from it'
              rule: has(self.parent) == has(oldSelf.parent) && (!has(self.parent) || self.parent == oldSelf.parent)
            - fieldPath: .ladder
              message: 'cannot be changed, added or removed: the quota is kept under it; edit the ladder to swap
                models'
              rule: has(self.ladder) == has(oldSelf.ladder) && (!has(self.ladder) || self.ladder == oldSelf.ladder)
            - fieldPath: .verify.protect
              message: needs spec.workspace, where the protected paths are
              rule: '!has(self.verify) || !has(self.verify.protect) || size(self.verify.protect) == 0 || has(self.workspace)
                || has(self.agent)'
            - fieldPath: .aliases
              message: each alias must map to one of spec.roles
              rule: '!has(self.aliases) || self.aliases.all(name, self.aliases[name] in self.roles)'
            - fieldPath: .aliases
              message: a name or a pattern has at most 256 characters
              rule: '!has(self.aliases) || self.aliases.all(name, size(name) <= 256)'
          status:
            description: Written by the operator and the gateways, never by the agent.
            properties:
              observedGeneration:
                description: The generation of the spec that this describes.
                type: integer
                format: int64
              phase:
                description: Where the run stands. A `Pending` run waits to be admitted or to retry. Only `Succeeded`
                  is final.
                enum:
                - Pending
                - Running
                - Suspended
                - Exhausted
                - Succeeded
                type: string
              reason:
                description: Why the run is in this phase, as one CamelCase word that scripts can rely on.
                maxLength: 64
                type: string
              message:
                description: Why the run is in this phase, in a sentence.
                maxLength: 2048
                type: string
              conditions:
                description: '`Succeeded`, `Exhausted`, `Paused`, `Admitted`, and kstatus''s `Ready`, `Reconciling`
                  and `Stalled`.'
                items:
                  description: One aspect of the object's state, in Kubernetes' usual form.
                  properties:
                    type:
                      description: The aspect that the condition describes.
                      maxLength: 64
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, as one CamelCase word that scripts can rely on.
                      maxLength: 64
                      type: string
                    message:
                      description: Why, in a sentence.
                      maxLength: 2048
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      maxLength: 40
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this was judged from.
                      type: integer
                      format: int64
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              spent:
                description: What the run has used, with its children that have ended.
                properties:
                  tokens:
                    description: Tokens used, input and output together.
                    type: integer
                    format: int64
                  costUSD:
                    description: Dollars spent.
                    type: number
                  cachedTokens:
                    description: The input tokens that were read from providers' prompt caches.
                    type: integer
                    format: int64
                  savedUSD:
                    description: Dollars that the prompt caches saved, less the premiums for writing to them.
                    type: number
                  calls:
                    description: Billed model calls, plus requests sent to upstreams.
                    type: integer
                    format: int64
                  attempts:
                    description: Starts that failed.
                    type: integer
                    format: int64
                  wallSeconds:
                    description: Seconds that the agent's pods have run, as of the last status write.
                    type: number
                type: object
              columns:
                description: Spend against budget, for `kubectl get`.
                properties:
                  tokens:
                    description: Tokens used, and their ceiling.
                    maxLength: 64
                    type: string
                  cost:
                    description: Dollars spent, and their ceiling.
                    maxLength: 64
                    type: string
                  time:
                    description: Wall time used, and its ceiling.
                    maxLength: 64
                    type: string
                  attempts:
                    description: Failed starts, and their ceiling.
                    maxLength: 64
                    type: string
                  calls:
                    description: Calls made, and their ceiling if there is one.
                    maxLength: 64
                    type: string
                required:
                - tokens
                - cost
                - time
                - attempts
                - calls
                type: object
              checkpoint:
                description: The last checkpoint.
                properties:
                  sequence:
                    description: The checkpoint's number. Send it in `If-Match` to save the next only if this is
                      still the latest.
                    type: integer
                    format: int64
                  start:
                    description: The number of the start that saved it.
                    type: integer
                    format: int64
                  at:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When it was saved.
                  digest:
                    description: A hash of its content, by which a repeated request is recognised.
                    maxLength: 64
                    type: string
                  step:
                    description: 'Where the agent is: a number or a name.'
                    maxLength: 256
                    x-kubernetes-int-or-string: true
                  done:
                    description: What is finished.
                    items:
                      maxLength: 65536
                      type: string
                    maxItems: 4096
                    type: array
                  remaining:
                    description: What is left.
                    items:
                      maxLength: 65536
                      type: string
                    maxItems: 4096
                    type: array
                  blocker:
                    maxLength: 65536
                    type: string
                    description: What stands in the way.
                  state:
                    maxLength: 65536
                    type: string
                    description: 'The agent''s own state: the JSON text that it sent, unchanged.'
                  unfinishedEpisodes:
                    description: Episodes that ran out of rounds. Naming one in `done` clears it.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 1000
                    type: array
                type: object
              result:
                maxLength: 4096
                type: string
                description: What the last start that exited wrote to the file `$BOUNDEDRUN_RESULT`.
              todos:
                description: The agent's own to-do list, as its tool calls show it.
                properties:
                  start:
                    description: The number of the start that last changed it.
                    type: integer
                    format: int64
                  at:
                    description: When it was last changed.
                    format: date-time
                    maxLength: 40
                    type: string
                  items:
                    description: The items, in the agent's order.
                    items:
                      description: One item of the agent's to-do list.
                      properties:
                        text:
                          description: The item, in the agent's words.
                          maxLength: 330
                          type: string
                        state:
                          description: Where the agent says that it stands.
                          enum:
                          - Done
                          - Remaining
                          - Dropped
                          type: string
                        id:
                          maxLength: 64
                          type: string
                          description: The agent's name for it, if the agent changes one item at a time.
                        at:
                          format: date-time
                          maxLength: 40
                          type: string
                          description: When the agent last changed it, if it has an `id`.
                      type: object
                    maxItems: 100
                    type: array
                  isCut:
                    description: True if items were left out for length. Finished ones go first.
                    type: boolean
                required:
                - start
                - at
                type: object
              notices:
                description: The budget notices and inbox items that the gateway has added to the agent's conversation.
                items:
                  description: A budget notice or an inbox item in a conversation. Each later request gets it at
                    the same place.
                  properties:
                    after:
                      description: The index of the message that it follows.
                      type: integer
                      format: int64
                    anchor:
                      description: A hash of that message.
                      maxLength: 64
                      type: string
                    item:
                      maxLength: 64
                      type: string
                      description: The id of the inbox item. Absent for a budget notice.
                    text:
                      description: The words of a budget notice.
                      maxLength: 330
                      type: string
                    percent:
                      description: 'The share of the budget that had been passed: 0, 50, 80 or 95.'
                      type: integer
                      format: int64
                    budget:
                      description: A hash of the ceilings that were in force.
                      maxLength: 64
                      type: string
                    rank:
                      description: 'What the request was: 2 if it offered tools, 1 for another conversation, 0 for
                        a single prompt.'
                      type: integer
                      format: int64
                    heardIn:
                      type: integer
                      description: The number of the latest start in which a model answered a request that held
                        it.
                      format: int64
                  required:
                  - after
                  - anchor
                  type: object
                maxItems: 160
                type: array
              handoff:
                description: Present while the run is exhausted or suspended.
                properties:
                  goal:
                    description: The run's `spec.goal`.
                    maxLength: 2048
                    type: string
                  done:
                    description: What is finished.
                    items:
                      maxLength: 330
                      type: string
                    maxItems: 50
                    type: array
                  remaining:
                    description: What is left.
                    items:
                      maxLength: 330
                      type: string
                    maxItems: 50
                    type: array
                  blocker:
                    description: What stopped the run.
                    maxLength: 4096
                    type: string
                  evidence:
                    description: What led up to it.
                    items:
                      maxLength: 330
                      type: string
                    maxItems: 50
                    type: array
                  spent:
                    description: Spend against budget.
                    maxLength: 330
                    type: string
                  spending:
                    items:
                      maxLength: 330
                      type: string
                    maxItems: 50
                    type: array
                    description: 'Why it cost that much: the dearest calls, the prompt''s growth, cache misses and
                      repeats.'
                  models:
                    description: The models that did the work, with their calls and cost.
                    items:
                      maxLength: 330
                      type: string
                    maxItems: 50
                    type: array
                  files:
                    maxLength: 330
                    type: string
                    description: The volume that holds the workspace.
                  source:
                    description: 'Who wrote `done` and `remaining`: a checkpoint, a to-do list, the gateway''s counts,
                      or a model.'
                    maxLength: 330
                    type: string
                  next:
                    description: The command that resumes the run.
                    maxLength: 2048
                    type: string
                  outlook:
                    maxLength: 2048
                    type: string
                    description: How long the agent stays paused, and a warning if a resume would start it from
                      zero.
                required:
                - blocker
                - spent
                - source
                - next
                type: object
              provenance:
                description: Which models did the work.
                properties:
                  models:
                    description: Work and cost by role and model.
                    items:
                      description: What one model did for one role.
                      properties:
                        role:
                          description: The role; `(upstream)` for an HTTP API.
                          maxLength: 64
                          type: string
                        provider:
                          description: The provider's name in the ladder.
                          maxLength: 64
                          type: string
                        model:
                          description: The model. Those past the 31st are added up under `(others)`.
                          maxLength: 330
                          type: string
                        calls:
                          description: Billed calls.
                          type: integer
                          format: int64
                        inputTokens:
                          description: Input tokens, including cached ones.
                          type: integer
                          format: int64
                        outputTokens:
                          description: Output tokens, including reasoning.
                          type: integer
                          format: int64
                        picoUSD:
                          description: Cost, in 10^-12 dollars.
                          type: integer
                          format: int64
                        cachedInputTokens:
                          description: The input tokens that were read from the provider's prompt cache.
                          type: integer
                          format: int64
                        savedPicoUSD:
                          description: What the prompt cache saved, less the premiums for writing to it, in 10^-12
                            dollars.
                          type: integer
                          format: int64
                        translatedCalls:
                          description: Calls that were translated to another protocol.
                          type: integer
                          format: int64
                      required:
                      - role
                      - provider
                      - model
                      type: object
                    maxItems: 32
                    type: array
                  rungChanges:
                    description: The latest moves of a role to a lower or a higher rung.
                    items:
                      description: A role moved from one rung to another.
                      properties:
                        at:
                          description: When the role moved.
                          format: date-time
                          maxLength: 40
                          type: string
                        role:
                          description: The role that moved.
                          maxLength: 64
                          type: string
                        to:
                          description: The rung that served, as `provider/model`.
                          maxLength: 330
                          type: string
                        skipped:
                          description: The rungs above it, and why each was passed over. Empty on a return to the
                            top.
                          maxLength: 2048
                          type: string
                      required:
                      - at
                      - role
                      - to
                      type: object
                    maxItems: 20
                    type: array
                  claims:
                    description: The models that independent roles have used.
                    items:
                      description: A model that a role has used, and that its independent roles therefore may not.
                      properties:
                        role:
                          description: The role that used the model.
                          maxLength: 64
                          type: string
                        model:
                          description: The model's name without its provider or date.
                          maxLength: 330
                          type: string
                        family:
                          description: The model's family.
                          maxLength: 330
                          type: string
                        pending:
                          maxLength: 330
                          type: string
                          description: The gateway replica whose first call to the model is still unanswered.
                      required:
                      - role
                      - model
                      - family
                      type: object
                    maxItems: 256
                    type: array
                  lowerRungCalls:
                    description: Calls served below the top rung.
                    type: integer
                    format: int64
                  cachedCalls:
                    description: Calls answered from this run's cache, at no cost.
                    type: integer
                    format: int64
                  refusedCalls:
                    description: Calls that the gateway refused.
                    type: integer
                    format: int64
                  droppedFields:
                    description: Request fields and hosted tools that were removed, or lost in translation.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 32
                    type: array
                  tools:
                    description: The tools that the agent used last.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 32
                    type: array
                  spending:
                    description: What made the calls dear.
                    properties:
                      dearest:
                        description: The calls that cost most, the dearest first.
                        items:
                          description: One of the calls that cost most.
                          properties:
                            at:
                              description: When it began.
                              format: date-time
                              maxLength: 40
                              type: string
                            model:
                              description: The rung that served it, as `provider/model`.
                              maxLength: 330
                              type: string
                            picoUSD:
                              description: Its cost, in 10^-12 dollars.
                              type: integer
                              format: int64
                            inputTokens:
                              description: Its input tokens, including cached ones.
                              type: integer
                              format: int64
                            outputTokens:
                              description: Its output tokens, including reasoning.
                              type: integer
                              format: int64
                          required:
                          - at
                          - model
                          - picoUSD
                          - inputTokens
                          - outputTokens
                          type: object
                        maxItems: 3
                        type: array
                      firstPromptTokens:
                        description: The size of the first prompt.
                        type: integer
                        format: int64
                      largestPromptTokens:
                        description: The size of the largest prompt.
                        type: integer
                        format: int64
                      largestStepTokens:
                        description: The most by which one prompt passed the largest before it.
                        type: integer
                        format: int64
                      largestStepAfter:
                        description: The tools whose results that prompt brought.
                        maxLength: 330
                        type: string
                      missedCacheCalls:
                        description: Turns of long conversations that paid in full for most of their prompt.
                        type: integer
                        format: int64
                      missedCachePicoUSD:
                        description: What those turns cost, in 10^-12 dollars.
                        type: integer
                        format: int64
                      repeatedCalls:
                        description: Billed calls that repeated a recent request, or followed a tool call and result
                          like a recent one.
                        type: integer
                        format: int64
                      repeatedPicoUSD:
                        description: What those calls cost, in 10^-12 dollars.
                        type: integer
                        format: int64
                    type: object
                  lastError:
                    maxLength: 330
                    type: string
                    description: The last failure that the gateway saw.
                type: object
              safeguards:
                description: Whether episodes and independence are in force.
                properties:
                  episodes:
                    description: True once the agent has named an episode.
                    type: boolean
                  independence:
                    description: '`Model` or `Family` if the ladder''s independence rule applies to this run, else
                      `NotApplicable`.'
                    maxLength: 64
                    type: string
                type: object
              ledger:
                description: The exact amounts from which `spent` is derived.
                properties:
                  budget:
                    description: The budget that the operator admitted.
                    properties:
                      tokens:
                        description: A number of tokens.
                        type: integer
                        format: int64
                      picoUSD:
                        description: Money, in 10^-12 dollars.
                        type: integer
                        format: int64
                      calls:
                        description: A number of calls.
                        type: integer
                        format: int64
                    type: object
                  wallSeconds:
                    description: The wall time that the operator admitted.
                    type: number
                  keptBack:
                    description: The part of the budget that only the handoff's summary may spend.
                    properties:
                      tokens:
                        description: A number of tokens.
                        type: integer
                        format: int64
                      picoUSD:
                        description: Money, in 10^-12 dollars.
                        type: integer
                        format: int64
                      calls:
                        description: A number of calls.
                        type: integer
                        format: int64
                    type: object
                  settled:
                    description: Spent under grants that are closed.
                    properties:
                      tokens:
                        description: A number of tokens.
                        type: integer
                        format: int64
                      picoUSD:
                        description: Money, in 10^-12 dollars.
                        type: integer
                        format: int64
                      calls:
                        description: A number of calls.
                        type: integer
                        format: int64
                    type: object
                  unconfirmed:
                    description: The part of the spend that was charged at its worst case, because the true figure
                      was lost.
                    properties:
                      tokens:
                        description: A number of tokens.
                        type: integer
                        format: int64
                      picoUSD:
                        description: Money, in 10^-12 dollars.
                        type: integer
                        format: int64
                      calls:
                        description: A number of calls.
                        type: integer
                        format: int64
                    type: object
                  grants:
                    description: Open grants.
                    items:
                      description: A slice of the budget that one gateway replica may spend without asking.
                      properties:
                        id:
                          description: The grant's identifier, which is never reused.
                          maxLength: 64
                          type: string
                        replica:
                          description: The gateway replica that holds the grant, by the name of its Lease.
                          maxLength: 330
                          type: string
                        limit:
                          description: The most that may be spent under it, in total.
                          properties:
                            tokens:
                              description: A number of tokens.
                              type: integer
                              format: int64
                            picoUSD:
                              description: Money, in 10^-12 dollars.
                              type: integer
                              format: int64
                            calls:
                              description: A number of calls.
                              type: integer
                              format: int64
                          type: object
                        used:
                          description: What had been spent under it when its holder last wrote.
                          properties:
                            tokens:
                              description: A number of tokens.
                              type: integer
                              format: int64
                            picoUSD:
                              description: Money, in 10^-12 dollars.
                              type: integer
                              format: int64
                            calls:
                              description: A number of calls.
                              type: integer
                              format: int64
                          type: object
                        writes:
                          description: How often its holder has written it. This makes each write change the resource
                            version.
                          type: integer
                          format: int64
                        reports:
                          description: The number of the last batch of provenance that its holder added, so that
                            none is added twice.
                          type: integer
                          format: int64
                        waiting:
                          maxLength: 330
                          type: string
                          description: Why the holder's calls wait, if they do.
                        unhurried:
                          type: boolean
                          description: True while the fleet is so large that `used` is written less often than every
                            2 s.
                      required:
                      - id
                      - replica
                      type: object
                    maxItems: 64
                    type: array
                  children:
                    description: What the run's children have spent and booked. It counts against `budget` as the
                      grants do.
                    properties:
                      spent:
                        description: The money spent under closed bookings, in 10^-12 dollars.
                        type: integer
                        format: int64
                      spentTokens:
                        description: The tokens used under closed bookings.
                        type: integer
                        format: int64
                      spentCalls:
                        description: The calls made under closed bookings.
                        type: integer
                        format: int64
                      bookings:
                        additionalProperties:
                          description: What one run or batch may spend. Money is in 10^-12 dollars.
                          properties:
                            name:
                              description: The holder's name.
                              maxLength: 330
                              type: string
                            kind:
                              description: The holder's kind.
                              maxLength: 64
                              type: string
                            ladder:
                              description: The ladder that it spends through.
                              maxLength: 330
                              type: string
                            budget:
                              description: The money that it may have spent in all.
                              type: integer
                              format: int64
                            spentBefore:
                              description: The money that it had spent when it booked, which earlier bookings paid
                                for.
                              type: integer
                              format: int64
                            tokens:
                              description: The tokens that it may have used in all.
                              type: integer
                              format: int64
                            tokensBefore:
                              description: The tokens that it had used when it booked.
                              type: integer
                              format: int64
                            calls:
                              description: The calls that it may have made in all. 0 if it has no ceiling on calls.
                              type: integer
                              format: int64
                            callsBefore:
                              description: The calls that it had made when it booked.
                              type: integer
                              format: int64
                            slots:
                              description: How many runs it may have under way.
                              type: integer
                              format: int64
                            version:
                              description: The holder's resource version when it last drew on this booking. No older
                                copy can lower it.
                              type: integer
                              format: int64
                          required:
                          - name
                          type: object
                        description: The open bookings, by their holders' UIDs.
                        maxProperties: 2000
                        type: object
                      limit:
                        description: The budget that the account above has admitted. While it is absent, nothing
                          new is booked.
                        properties:
                          tokens:
                            description: A number of tokens.
                            type: integer
                            format: int64
                          picoUSD:
                            description: Money, in 10^-12 dollars.
                            type: integer
                            format: int64
                          calls:
                            description: A number of calls.
                            type: integer
                            format: int64
                        type: object
                      slots:
                        description: How many runs may be under way at once.
                        type: integer
                        format: int64
                    type: object
                type: object
              budgetChanges:
                items:
                  description: The budget was set or changed.
                  properties:
                    at:
                      description: When the operator saw it.
                      format: date-time
                      maxLength: 40
                      type: string
                    generation:
                      description: The generation of the spec in which it was seen.
                      type: integer
                      format: int64
                    by:
                      description: 'The field manager of the request: the name that its client gave. It is not authenticated.'
                      maxLength: 330
                      type: string
                    budget:
                      description: The budget from then on.
                      properties:
                        tokens:
                          description: The most tokens.
                          type: integer
                          format: int64
                        costUSD:
                          description: The most dollars.
                          type: number
                        wallSeconds:
                          description: The most wall time.
                          type: number
                        attempts:
                          type: integer
                          description: The most failed starts. A batch has no such ceiling.
                          format: int64
                        calls:
                          type: integer
                          description: The most calls, if there was such a ceiling.
                          format: int64
                      required:
                      - tokens
                      - costUSD
                      - wallSeconds
                      type: object
                    message:
                      description: What changed, in words.
                      maxLength: 330
                      type: string
                  required:
                  - at
                  - generation
                  - by
                  - budget
                  - message
                  type: object
                maxItems: 10
                type: array
                description: The latest budgets that the run has had, and who set each.
              start:
                description: The latest start.
                properties:
                  number:
                    description: The start's number. The first is 1.
                    type: integer
                    format: int64
                  job:
                    description: The name of its Job, and of the Secret with its token. Empty in a run with no template.
                    maxLength: 64
                    type: string
                  createdAt:
                    description: When the run was admitted for this start.
                    format: date-time
                    maxLength: 40
                    type: string
                  launched:
                    description: True once the Job is known to exist. It is then never made again.
                    type: boolean
                  pod:
                    maxLength: 330
                    type: string
                    description: The one pod that may run. It is held by a scheduling gate until it is named here.
                  podNamedAt:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When `pod` was set. `spec.startTimeout` counts from here.
                  queuedSince:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: Set while its Job or pod waits for a queue, a node or a ResourceQuota.
                  dequeuedAt:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When the last such wait ended. `spec.startTimeout` counts from no earlier.
                  replacedPods:
                    description: The latest pods that were deleted because the Job was suspended.
                    items:
                      maxLength: 330
                      type: string
                    maxItems: 8
                    type: array
                  tokenHash:
                    maxLength: 64
                    type: string
                    description: SHA-256 of the only token that the gateway accepts.
                  model:
                    description: What the pod's variables say of the first role. The name selects that role until
                      the start ends.
                    properties:
                      role:
                        description: The role.
                        maxLength: 64
                        type: string
                      name:
                        description: The usual name of the top rung's model, or the role's own if that name would
                          not select the role.
                        maxLength: 330
                        type: string
                      maxInputTokens:
                        type: integer
                        description: The longest prompt that the model takes, where known.
                        format: int64
                      maxOutputTokens:
                        type: integer
                        description: The longest answer that it writes, where known.
                        format: int64
                      tools:
                        description: Whether it takes tools.
                        type: boolean
                      images:
                        description: Whether it takes images.
                        type: boolean
                    required:
                    - role
                    - name
                    type: object
                  wallSecondsBefore:
                    description: Wall time that earlier pods used.
                    type: number
                  startedAt:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When its first container began, or with no template, when its first call came.
                  clockStoppedAt:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When it stopped being charged wall time.
                  hit:
                    description: The limit that stopped this start. Its calls wait while it is paused, and are refused
                      otherwise.
                    properties:
                      reason:
                        description: Which limit or fault it was, as one CamelCase word.
                        maxLength: 64
                        type: string
                      message:
                        description: What happened, in a sentence.
                        maxLength: 2048
                        type: string
                      at:
                        description: When it happened.
                        format: date-time
                        maxLength: 40
                        type: string
                      ceiling:
                        type: integer
                        description: The ceiling that was hit (money in 10^-12 dollars, time in milliseconds). Raise
                          it to resume.
                        format: int64
                      needed:
                        description: The smallest amounts that would have let the refused call through.
                        properties:
                          tokens:
                            description: A number of tokens.
                            type: integer
                            format: int64
                          picoUSD:
                            description: Money, in 10^-12 dollars.
                            type: integer
                            format: int64
                          calls:
                            description: A number of calls.
                            type: integer
                            format: int64
                        type: object
                    required:
                    - reason
                    - message
                    - at
                    type: object
                  pausedUntil:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: 'Set while it is paused: when it will be stopped, unless the run is extended first.'
                  gaveUpAt:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When the agent first gave up on a call in this pause, or was told to try it again.
                  pausedSeconds:
                    description: The length of its pauses that are over. They use no wall time.
                    type: number
                  pauses:
                    description: How often it has gone on after a pause.
                    type: integer
                    format: int64
                  noRung:
                    description: Why the last call of some role got no answer. While set, the start can succeed
                      only by `verify`.
                    properties:
                      reason:
                        description: Which limit or fault it was, as one CamelCase word.
                        maxLength: 64
                        type: string
                      message:
                        description: What happened, in a sentence.
                        maxLength: 2048
                        type: string
                      at:
                        description: When it happened.
                        format: date-time
                        maxLength: 40
                        type: string
                      ceiling:
                        type: integer
                        description: The ceiling that was hit (money in 10^-12 dollars, time in milliseconds). Raise
                          it to resume.
                        format: int64
                      needed:
                        description: The smallest amounts that would have let the refused call through.
                        properties:
                          tokens:
                            description: A number of tokens.
                            type: integer
                            format: int64
                          picoUSD:
                            description: Money, in 10^-12 dollars.
                            type: integer
                            format: int64
                          calls:
                            description: A number of calls.
                            type: integer
                            format: int64
                        type: object
                    required:
                    - reason
                    - message
                    - at
                    type: object
                  wrapUp:
                    description: The ceiling for which the agent was asked to wrap up. While set, it can succeed
                      only by `verify`.
                    properties:
                      reason:
                        description: Which limit or fault it was, as one CamelCase word.
                        maxLength: 64
                        type: string
                      message:
                        description: What happened, in a sentence.
                        maxLength: 2048
                        type: string
                      at:
                        description: When it happened.
                        format: date-time
                        maxLength: 40
                        type: string
                      ceiling:
                        type: integer
                        description: The ceiling that was hit (money in 10^-12 dollars, time in milliseconds). Raise
                          it to resume.
                        format: int64
                      needed:
                        description: The smallest amounts that would have let the refused call through.
                        properties:
                          tokens:
                            description: A number of tokens.
                            type: integer
                            format: int64
                          picoUSD:
                            description: Money, in 10^-12 dollars.
                            type: integer
                            format: int64
                          calls:
                            description: A number of calls.
                            type: integer
                            format: int64
                        type: object
                    required:
                    - reason
                    - message
                    - at
                    type: object
                  lastCalls:
                    description: How each role's last call ended.
                    items:
                      description: How the latest calls for one role or upstream ended.
                      properties:
                        role:
                          description: The role; `/NAME` for an upstream; empty for calls that were refused before
                            they had a role.
                          maxLength: 64
                          type: string
                        servedAt:
                          format: date-time
                          maxLength: 40
                          type: string
                          description: When a call was last served.
                        unserved:
                          description: Why the last call got no answer, if it got none. Its time is that of the
                            first such call in a row.
                          properties:
                            reason:
                              description: Which limit or fault it was, as one CamelCase word.
                              maxLength: 64
                              type: string
                            message:
                              description: What happened, in a sentence.
                              maxLength: 2048
                              type: string
                            at:
                              description: When it happened.
                              format: date-time
                              maxLength: 40
                              type: string
                            ceiling:
                              type: integer
                              description: The ceiling that was hit (money in 10^-12 dollars, time in milliseconds).
                                Raise it to resume.
                              format: int64
                            needed:
                              description: The smallest amounts that would have let the refused call through.
                              properties:
                                tokens:
                                  description: A number of tokens.
                                  type: integer
                                  format: int64
                                picoUSD:
                                  description: Money, in 10^-12 dollars.
                                  type: integer
                                  format: int64
                                calls:
                                  description: A number of calls.
                                  type: integer
                                  format: int64
                              type: object
                          required:
                          - reason
                          - message
                          - at
                          type: object
                        unservedAt:
                          format: date-time
                          maxLength: 40
                          type: string
                          description: When a call last went unserved.
                      required:
                      - role
                      type: object
                    maxItems: 64
                    type: array
                  avoided:
                    description: Rungs that lost a charged answer. Calls skip them while another rung can serve.
                    items:
                      description: A rung that failed to deliver an answer that the run was charged for.
                      properties:
                        revision:
                          description: The rung, as the ladder's status identifies it.
                          maxLength: 64
                          type: string
                        reason:
                          description: How the answer was lost.
                          maxLength: 64
                          type: string
                        at:
                          description: When the last answer was lost.
                          format: date-time
                          maxLength: 40
                          type: string
                        losses:
                          description: How many answers in a row were lost at this rung.
                          type: integer
                          format: int64
                      required:
                      - revision
                      - reason
                      - at
                      type: object
                    maxItems: 16
                    type: array
                  episodes:
                    description: The episodes that the agent has named in this start.
                    items:
                      description: The calls made under one episode name.
                      properties:
                        name:
                          description: The name that the agent sent in `x-boundedrun-episode`.
                          maxLength: 64
                          type: string
                        rounds:
                          description: The calls made under this name so far.
                          type: integer
                          format: int64
                        lastCall:
                          maxLength: 64
                          type: string
                          description: Unused. Runs that version 0.1.0 stored may have it.
                      required:
                      - name
                      type: object
                    maxItems: 1000
                    type: array
                  recentRounds:
                    description: The latest calls that count as rounds, so that none is counted or given back twice.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 256
                    type: array
                  stopAskedAt:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When the operator asked the agent to stop.
                  stopHeardAt:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When the reply to a checkpoint told the agent to stop.
                  cancelledAt:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When the operator began to terminate the pod.
                  evictedAt:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When the cluster or a person began to take its pod away. Checkpoints answer `stop`
                      from then on.
                  exitedAt:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When the operator saw that the agent had exited.
                  exitCode:
                    type: integer
                    description: The agent's exit code.
                    format: int64
                  killed:
                    description: True if the kubelet ended the pod at a limit of the pod's own. That is a failure,
                      even on exit 0.
                    type: boolean
                  verifyCreatedAt:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When the operator decided to run the exit check.
                  verifyLaunched:
                    description: True once the exit check's Job is known to exist.
                    type: boolean
                  verifyEvictions:
                    description: How often the exit check lost its pod, and was run again.
                    type: integer
                    format: int64
                  outcome:
                    enum:
                    - Completed
                    - Failed
                    - VerifyFailed
                    - Stopped
                    - Evicted
                    - NoRung
                    - NeverStarted
                    type: string
                    description: How it ended. `Failed` and `VerifyFailed` cost an attempt.
                  message:
                    description: How it ended, in a sentence.
                    maxLength: 330
                    type: string
                required:
                - number
                - job
                - createdAt
                type: object
              tokenSecret:
                maxLength: 330
                type: string
                description: 'With no template: the Secret whose key `token` holds the run''s token. Set once that
                  Secret exists.'
              history:
                description: The latest starts that have ended.
                items:
                  description: A start that has ended.
                  properties:
                    number:
                      description: The start's number.
                      type: integer
                      format: int64
                    job:
                      description: The name of its Job.
                      maxLength: 64
                      type: string
                    endedAt:
                      description: When it ended.
                      format: date-time
                      maxLength: 40
                      type: string
                    wallSeconds:
                      description: The wall time that it used.
                      type: number
                    outcome:
                      description: How it ended.
                      enum:
                      - Completed
                      - Failed
                      - VerifyFailed
                      - Stopped
                      - Evicted
                      - NoRung
                      - NeverStarted
                      type: string
                    message:
                      description: How it ended, in a sentence.
                      maxLength: 330
                      type: string
                  required:
                  - number
                  - job
                  - endedAt
                  - wallSeconds
                  - outcome
                  - message
                  type: object
                maxItems: 10
                type: array
              evidence:
                description: The latest checkpoints, unfinished episodes, cut answers and overruns.
                items:
                  description: One line of the run's recent history.
                  properties:
                    at:
                      description: When it happened.
                      format: date-time
                      maxLength: 40
                      type: string
                    text:
                      description: What happened.
                      maxLength: 330
                      type: string
                    reason:
                      maxLength: 64
                      type: string
                      description: The reason of the Warning Event that was posted for it, if one was.
                  required:
                  - at
                  - text
                  type: object
                maxItems: 20
                type: array
              exhaustion:
                description: Why the run is exhausted. Absent once it resumes.
                properties:
                  reason:
                    description: Which limit or fault it was, as one CamelCase word.
                    maxLength: 64
                    type: string
                  message:
                    description: What happened, in a sentence.
                    maxLength: 2048
                    type: string
                  at:
                    description: When it happened.
                    format: date-time
                    maxLength: 40
                    type: string
                  ceiling:
                    type: integer
                    description: The ceiling that was hit (money in 10^-12 dollars, time in milliseconds). Raise
                      it to resume.
                    format: int64
                  needed:
                    description: The smallest amounts that would have let the refused call through.
                    properties:
                      tokens:
                        description: A number of tokens.
                        type: integer
                        format: int64
                      picoUSD:
                        description: Money, in 10^-12 dollars.
                        type: integer
                        format: int64
                      calls:
                        description: A number of calls.
                        type: integer
                        format: int64
                    type: object
                required:
                - reason
                - message
                - at
                type: object
              resumes:
                description: The value of `spec.resumes` when the run was last exhausted.
                type: integer
                format: int64
              evictions:
                description: How many pods the cluster has taken away since the last resume.
                type: integer
                format: int64
              outages:
                description: How many starts in a row ended because no rung could serve a call.
                type: integer
                format: int64
              children:
                description: 'With `spec.children`: how many have been asked for, and those that have yet to be
                  made.'
                properties:
                  asked:
                    description: How many the agent has asked for.
                    type: integer
                    format: int64
                  requests:
                    description: Those that have yet to be made.
                    items:
                      description: A child that the agent has asked for, and that the operator has yet to make.
                      properties:
                        name:
                          description: The name that the agent gave it.
                          maxLength: 63
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                          type: string
                        id:
                          description: Tells this request from a repetition of it.
                          maxLength: 64
                          type: string
                        digest:
                          description: A hash of what the agent sent.
                          maxLength: 64
                          type: string
                        goal:
                          description: What the child is to do.
                          maxLength: 16384
                          type: string
                        budget:
                          description: Its tokens, money and calls.
                          properties:
                            tokens:
                              description: A number of tokens.
                              type: integer
                              format: int64
                            picoUSD:
                              description: Money, in 10^-12 dollars.
                              type: integer
                              format: int64
                            calls:
                              description: A number of calls.
                              type: integer
                              format: int64
                          type: object
                        wallSeconds:
                          description: Its wall time.
                          type: number
                        attempts:
                          description: How many of its starts may fail.
                          type: integer
                          format: int64
                        roles:
                          description: Its roles.
                          items:
                            maxLength: 63
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                            type: string
                          maxItems: 16
                          type: array
                        env:
                          additionalProperties:
                            maxLength: 16384
                            type: string
                          description: Its variables.
                          maxProperties: 32
                          type: object
                        refused:
                          maxLength: 2048
                          type: string
                          description: Why the API server will not make it.
                      required:
                      - name
                      - id
                      - digest
                      - budget
                      - wallSeconds
                      - attempts
                      type: object
                    maxItems: 64
                    type: array
                  stopped:
                    description: 'True while they may not run: this run is stopped, out of time, being checked or
                      done.'
                    type: boolean
                type: object
              waitingSince:
                format: date-time
                maxLength: 40
                type: string
                description: When the run began to wait for its ladder.
              queuedSince:
                format: date-time
                maxLength: 40
                type: string
                description: When the run began to wait for its quota, its batch or its parent to have room.
              nextStartAt:
                format: date-time
                maxLength: 40
                type: string
                description: When the next start is due, after one that failed.
              verify:
                description: The last exit check.
                properties:
                  start:
                    description: The number of the start whose work was checked.
                    type: integer
                    format: int64
                  passed:
                    description: Whether it passed.
                    type: boolean
                  output:
                    description: The end of its output.
                    maxLength: 8192
                    type: string
                required:
                - start
                - passed
                type: object
              verifyPod:
                description: A copy of the pod template for the exit check, which later edits cannot change.
                properties:
                  template:
                    description: The parts of `spec.template` that the check uses, with the run's labels and annotations,
                      as JSON.
                    maxLength: 131072
                    type: string
                  fixed:
                    description: True once the agent has run. No edit reaches the check after that.
                    type: boolean
                required:
                - template
                type: object
              noCalls:
                type: boolean
                description: True if a run with roles succeeded, and no model call reached the gateway. It may have
                  its own key.
              baseline:
                items:
                  maxLength: 64
                  type: string
                maxItems: 32
                type: array
                description: A digest of each protected path, from before the agent first started; or `absent`.
              acknowledged:
                description: Inbox items that the agent has finished.
                items:
                  maxLength: 64
                  type: string
                maxItems: 128
                type: array
              delivered:
                description: The open inbox items that the agent has had from the run API.
                items:
                  maxLength: 64
                  type: string
                maxItems: 128
                type: array
              summary:
                description: A model's summary of the last conversation, if `spec.handoff.summarize` is set.
                properties:
                  start:
                    description: The number of the start that it covers.
                    type: integer
                    format: int64
                  replica:
                    maxLength: 330
                    type: string
                    description: The gateway replica that is requesting the summary.
                  writtenBy:
                    maxLength: 330
                    type: string
                    description: The model that wrote it. Absent until the model has answered.
                  done:
                    description: What is finished.
                    items:
                      maxLength: 330
                      type: string
                    maxItems: 50
                    type: array
                  remaining:
                    description: What is left.
                    items:
                      maxLength: 330
                      type: string
                    maxItems: 50
                    type: array
                  blocker:
                    description: What stands in the way.
                    maxLength: 330
                    type: string
                required:
                - start
                type: object
              nearLimit:
                description: Set while any ceiling is 80% used.
                properties:
                  reason:
                    description: Which limit or fault it was, as one CamelCase word.
                    maxLength: 64
                    type: string
                  message:
                    description: What happened, in a sentence.
                    maxLength: 2048
                    type: string
                  at:
                    description: When it happened.
                    format: date-time
                    maxLength: 40
                    type: string
                  ceiling:
                    type: integer
                    description: The ceiling that was hit (money in 10^-12 dollars, time in milliseconds). Raise
                      it to resume.
                    format: int64
                  needed:
                    description: The smallest amounts that would have let the refused call through.
                    properties:
                      tokens:
                        description: A number of tokens.
                        type: integer
                        format: int64
                      picoUSD:
                        description: Money, in 10^-12 dollars.
                        type: integer
                        format: int64
                      calls:
                        description: A number of calls.
                        type: integer
                        format: int64
                    type: object
                required:
                - reason
                - message
                - at
                type: object
              notified:
                items:
                  maxLength: 64
                  type: string
                maxItems: 4
                type: array
                description: The news of this run that has been queued for the recipients in its ladder's `notify`.
              overQuota:
                maxLength: 330
                type: string
                description: Why its quota, batch or parent does not admit `spec.budget`. Meanwhile `ledger.budget`
                  is in force.
              quotaRoom:
                type: integer
                description: 'While exhausted: the highest `budget.costUSD` that there was room for, in 10^-12 dollars.'
                format: int64
            type: object
            x-kubernetes-map-type: atomic
            default:
              observedGeneration: -1
