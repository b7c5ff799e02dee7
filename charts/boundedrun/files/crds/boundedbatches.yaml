# Made from the models by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: boundedbatches.boundedrun.dev
spec:
  group: boundedrun.dev
  scope: Namespaced
  names:
    kind: BoundedBatch
    plural: boundedbatches
    singular: boundedbatch
    shortNames:
    - bb
    - bbatch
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
    - name: Items
      jsonPath: .status.columns.items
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
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    - name: Message
      jsonPath: .status.message
      type: string
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Runs a list of tasks, a few at a time, each under its own ceiling and all under one total.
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
            description: The items, the run that each becomes, and their total.
            properties:
              budget:
                description: The ceilings of all items together. Raise the one that was hit to go on with what is
                  not done.
                properties:
                  tokens:
                    description: 'The most tokens in and out: an integer, or a string with `k` or `M`.'
                    maxLength: 24
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of tokens that is not negative, such as 200000, 50k or 1.5M
                      rule: 'type(self) == int ? self >= 0 && self <= 1000000000000000 : self.matches(r''^([0-9]{1,15}|[0-9]{1,9}(\.[0-9]{1,3})?k|[0-9]{1,9}(\.[0-9]{1,6})?M)$'')'
                  costUSD:
                    description: The most dollars that the items may spend, as a plain number.
                    maximum: 1000000
                    minimum: 0
                    type: number
                  wallTime:
                    description: How long the batch may run by the clock, however many items run at once. It rests
                      while none does.
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with a unit (s, m, h or d), such as 90s, 30m or 1h30m
                      rule: self.matches(r'^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$')
                    - message: must be longer than zero
                      rule: self.matches('[1-9]')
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
                type: object
              parallelism:
                description: The most items that run at once.
                maximum: 500
                minimum: 1
                type: integer
                format: int64
                default: 4
              items:
                description: The tasks, in order. More may be added at any time. Keep more than a few hundred in
                  `itemsFrom`.
                items:
                  description: One task. It becomes a run when its turn comes.
                  properties:
                    name:
                      description: What identifies the item. No name is run twice.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    goal:
                      description: What the agent is to do. It follows `run.goal`, if there is one.
                      maxLength: 16384
                      type: string
                    env:
                      additionalProperties:
                        maxLength: 65536
                        type: string
                      description: Variables for the item's containers, as literal text.
                      maxProperties: 64
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 10000
                type: array
              itemsFrom:
                description: ConfigMaps with more tasks, as CSV, JSON Lines, YAML or one goal a line. 10,000 items
                  in all.
                items:
                  description: A ConfigMap of tasks files, in the batch's namespace.
                  properties:
                    name:
                      description: The ConfigMap's name.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    key:
                      maxLength: 253
                      minLength: 1
                      type: string
                      description: The one file to read. Without it, all are read in the order of their keys.
                  required:
                  - name
                  type: object
                maxItems: 1000
                type: array
              run:
                description: The spec of each item's run. Raising its budget resumes the items that were exhausted
                  under it.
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
                        description: 'The most tokens in and out, cached input and reasoning too: an integer, or
                          a string with `k` or `M`.'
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
                        description: The most billed model calls and upstream requests together. Without it there
                          is no such ceiling.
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
                    description: 'For a run with no template: reports that its agent has exited, as `boundedrun
                      wrap` does.'
                    properties:
                      start:
                        description: The start that it ends, as in `status.start.number`. A report on an earlier
                          start is ignored.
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
                    description: Maps a model name that is fixed in the agent's code to a role. A `*` in it stands
                      for any text.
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
                    description: 'When to step down: `Immediately`, after waiting a duration for the top rung, or
                      `Never`.'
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
                    description: Whether answers to temperature 0, embeddings and cacheable GETs are reused within
                      this run.
                    enum:
                    - Deterministic
                    - Never
                    type: string
                    default: Deterministic
                  promptCache:
                    description: Whether the gateway asks providers to cache the prompts of an agent that does not
                      ask for itself.
                    enum:
                    - Auto
                    - Never
                    type: string
                    default: Auto
                  record:
                    description: What the history keeps of each call. With `Content` it keeps prompts and answers
                      too.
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
                    description: 'Calls in a row with nothing new, before `NoProgress`. Without it: 20, or 50 of
                      the same request.'
                    format: int64
                  notices:
                    type: boolean
                    description: Whether the model is told what is left at 50% and 80%, and to wrap up at 95%. On
                      with `agent`.
                  verify:
                    description: The exit check. It cannot be changed or removed.
                    properties:
                      command:
                        description: The run succeeds only if this exits 0. It runs in the workspace, if there is
                          one.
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
                        description: Files or folders of the workspace that must be as they were before the agent
                          first started.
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
                    description: A volume that outlasts attempts and exhaustion. With `agent`, the default is one
                      of 1Gi.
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
                    description: Runs in a namespace with the same value share one record of which models built
                      and graded.
                  handoff:
                    description: How the handoff is written.
                    properties:
                      summarize:
                        description: Reserves part of the budget for one call that summarises the last conversation
                          into status.
                        type: boolean
                    type: object
                  inbox:
                    description: New work, given in order at each checkpoint, or else to the agent's model. 512
                      KiB in all.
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
                    - message: 'may hold 512 KiB of text in all: remove the items that status.acknowledged lists,
                        or put long texts in the workspace'
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() && self == oldSelf.value() || self.map(i, size(bytes(i.text)) + 5
                        * size(i.text.findAll(r'[<>&\x00-\x08\x0b-\x1f]'))).sum() <= 524288 || oldSelf.hasValue()
                        && size(self) < size(oldSelf.value())
                  pause:
                    description: As in a run, but `0s` unless it is set, since an item that is paused keeps its
                      slot.
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with a unit (s, m, h or d), such as 90s, 30m or 1h30m
                      rule: self.matches(r'^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$')
                    - message: must be at most 24h
                      rule: 'self.findAll(''[0-9]+(?:[.][0-9]+)?[smhd]'').map(part, double(part.substring(0, size(part)
                        - 1)) * (part.endsWith(''d'') ? 86400.0 : part.endsWith(''h'') ? 3600.0 : part.endsWith(''m'')
                        ? 60.0 : 1.0)).sum() <= 86400.0'
                  freeze:
                    description: Adds a sidecar that stops the agent's processes once it has given up on a paused
                      call.
                    type: boolean
                  suspend:
                    description: Stops the agent at its next checkpoint. Unset it to resume.
                    type: boolean
                  resumes:
                    description: Raise it by one to resume a run that was exhausted by something other than its
                      budget.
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
                    description: Deletes the run this long after it succeeds, unless Argo CD or Flux would make
                      it again.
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
                  rule: has(self.workspace) == has(oldSelf.workspace) && (!has(self.workspace) || self.workspace
                    == oldSelf.workspace)
                - fieldPath: .agent
                  message: 'cannot be changed, added or removed: the workspace holds its session'
                  rule: has(self.agent) == has(oldSelf.agent) && (!has(self.agent) || self.agent == oldSelf.agent)
                - fieldPath: .change
                  message: 'cannot be changed, added or removed: the record of who built and graded is kept under
                    it'
                  rule: has(self.change) == has(oldSelf.change) && (!has(self.change) || self.change == oldSelf.change)
                - fieldPath: .parent
                  message: 'cannot be changed, added or removed: the run''s budget is booked from it'
                  rule: has(self.parent) == has(oldSelf.parent) && (!has(self.parent) || self.parent == oldSelf.parent)
                - fieldPath: .ladder
                  message: 'cannot be changed, added or removed: the quota is kept under it; edit the ladder to
                    swap models'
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
              stopAfterFailures:
                description: Stops the batch when this many items have failed alike and none has succeeded. 0 never
                  stops it.
                maximum: 10000
                minimum: 0
                type: integer
                format: int64
                default: 5
              suspend:
                description: Starts no more items, and stops the running ones at their next checkpoints. Unset it
                  to go on.
                type: boolean
              resumes:
                description: Raise it by one to go on after an early stop, and to retry items that no ceiling exhausted.
                minimum: 0
                type: integer
                format: int64
            required:
            - budget
            - run
            type: object
            x-kubernetes-validations:
            - message: needs items or itemsFrom
              rule: has(self.items) || has(self.itemsFrom)
            - fieldPath: .run.template
              message: is needed, because nothing else would start an item
              rule: has(self.run.template)
            - fieldPath: .run.budget.calls
              message: is needed with budget.calls, so that each item can book its part of the total
              rule: '!has(self.budget.calls) || has(self.run.budget.calls)'
            - fieldPath: .run.parent
              message: is set by the operator
              rule: '!has(self.run.parent)'
            - fieldPath: .run
              message: 'would hold every item: use spec.suspend'
              rule: '!has(self.run.suspend) || !self.run.suspend'
          status:
            description: Written by the operator. Its size does not depend on the number of items.
            properties:
              observedGeneration:
                description: The generation of the spec that this describes.
                type: integer
                format: int64
              phase:
                description: Where the batch stands. It is `Succeeded` when every item is, and goes on if more are
                  added.
                enum:
                - Pending
                - Running
                - Suspended
                - Exhausted
                - Succeeded
                type: string
              reason:
                description: Why the batch is in this phase, as one CamelCase word that scripts can rely on.
                maxLength: 64
                type: string
              message:
                description: Why the batch is in this phase, in a sentence.
                maxLength: 2048
                type: string
              conditions:
                description: As for a run, and `Blocked` while failures or a bad list of items keep new ones from
                  starting.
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
              counts:
                description: How many items are in each state.
                properties:
                  total:
                    description: All items.
                    type: integer
                    format: int64
                  queued:
                    description: Items that wait for their turn.
                    type: integer
                    format: int64
                  running:
                    description: Items that have their turn, and have not ended.
                    type: integer
                    format: int64
                  succeeded:
                    description: Items that succeeded, whether or not their runs still exist.
                    type: integer
                    format: int64
                  exhausted:
                    description: Items whose runs are exhausted.
                    type: integer
                    format: int64
                  suspended:
                    description: Items that were stopped one by one.
                    type: integer
                    format: int64
                  deleted:
                    description: Items whose runs were deleted before they succeeded. They are not run again.
                    type: integer
                    format: int64
                type: object
              spent:
                description: What all items have used.
                properties:
                  tokens:
                    description: Tokens used, input and output together.
                    type: integer
                    format: int64
                  costUSD:
                    description: Dollars spent.
                    type: number
                  unconfirmedUSD:
                    description: The part of those dollars that was charged as a worst case, because the true figure
                      was lost.
                    type: number
                  calls:
                    description: Billed model calls, plus requests sent to upstreams.
                    type: integer
                    format: int64
                  wallSeconds:
                    description: Seconds that the batch had run by `status.runningSince`, or in all if that is absent.
                    type: number
                type: object
              columns:
                description: Progress and spend, for `kubectl get`.
                properties:
                  items:
                    description: Items that succeeded, and all items.
                    maxLength: 64
                    type: string
                  tokens:
                    description: Tokens used, and their ceiling.
                    maxLength: 64
                    type: string
                  cost:
                    description: Dollars spent, and their ceiling.
                    maxLength: 64
                    type: string
                  time:
                    description: Time used, and its ceiling.
                    maxLength: 64
                    type: string
                required:
                - items
                - tokens
                - cost
                - time
                type: object
              handoff:
                description: Present while the batch is exhausted or suspended.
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
              exhaustion:
                description: Why the batch is exhausted. Absent once it goes on.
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
              nearLimit:
                description: Set while any ceiling is 80% used and items are left.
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
                description: The latest budgets that the batch has had, and who set each.
              itemReasons:
                additionalProperties:
                  type: integer
                  format: int64
                description: How many items are exhausted for each reason.
                maxProperties: 32
                type: object
              account:
                description: The exact amounts that items have spent and booked.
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
                          description: The money that it had spent when it booked, which earlier bookings paid for.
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
                    description: The budget that the account above has admitted. While it is absent, nothing new
                      is booked.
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
              turns:
                description: Which items have had a run.
                properties:
                  taken:
                    description: How many items have had one, those that have since been taken off the list too.
                    type: integer
                    format: int64
                  prefix:
                    description: Every item before this position has had one.
                    type: integer
                    format: int64
                  digest:
                    description: A hash of the names of those items, which shows whether the list still begins with
                      them.
                    maxLength: 64
                    type: string
                  succeeded:
                    description: How many have succeeded and closed their bookings. Those with no run now were deleted
                      since.
                    type: integer
                    format: int64
                  removed:
                    additionalProperties:
                      type: boolean
                    description: The items that have had one and are no longer listed, each with whether it succeeded.
                    maxProperties: 500
                    type: object
                type: object
              runningSince:
                format: date-time
                maxLength: 40
                type: string
                description: 'While the batch''s clock runs: the moment up to which `spent.wallSeconds` counts.'
              waitingSince:
                format: date-time
                maxLength: 40
                type: string
                description: When the batch began to wait for its items or its quota.
              resumes:
                description: The value of `spec.resumes` that the operator last saw.
                type: integer
                format: int64
              notified:
                items:
                  maxLength: 64
                  type: string
                maxItems: 4
                type: array
                description: The news of this batch that has been queued for the recipients in its ladder's `notify`.
            type: object
            x-kubernetes-map-type: atomic
            default:
              observedGeneration: -1
