# Made from the models by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetladders.boundedrun.dev
spec:
  group: boundedrun.dev
  scope: Cluster
  names:
    kind: FleetLadder
    plural: fleetladders
    singular: fleetladder
    shortNames:
    - fl
    - ladder
    - ladders
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      type: string
    - name: Up
      jsonPath: .status.rungsUp
      type: string
    - name: Serving
      jsonPath: .status.serving
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    - name: Message
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      type: string
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Turns the roles that agents ask for into live models. Edit it to swap a model under running
          agents.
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
            description: Providers, and the models that may serve each role.
            properties:
              providers:
                description: The APIs behind the gateway.
                items:
                  description: An API that the gateway may call.
                  properties:
                    name:
                      description: What rungs, and `/upstream/NAME`, call it.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    type:
                      description: Sets the default address, authentication, protocols and cap field. `http` is
                        an API with no models.
                      enum:
                      - openai
                      - anthropic
                      - azure
                      - bedrock
                      - gemini
                      - vertex
                      - openrouter
                      - ollama
                      - vllm
                      - llamacpp
                      - compatible
                      - http
                      type: string
                    baseURL:
                      maxLength: 512
                      type: string
                      x-kubernetes-validations:
                      - message: must be an http:// or https:// URL with no credentials, query or fragment
                        rule: self.matches(r'^https?://[^\s/?#@]+(/[^\s?#]*)?$')
                      description: The address that the provider's own SDK takes. Defaults by type.
                    region:
                      maxLength: 40
                      pattern: ^[a-z][-a-z0-9]*$
                      type: string
                      description: 'For `bedrock` and `vertex`: the cloud''s region, such as `us-east-1`, `europe-west4`
                        or `global`.'
                    project:
                      maxLength: 100
                      pattern: ^[a-z0-9][-a-z0-9.:]*$
                      type: string
                      description: 'For `vertex`: the Google Cloud project.'
                    identity:
                      enum:
                      - Workload
                      type: string
                      description: Uses the pod's own cloud identity. It is the default for `bedrock` and `vertex`
                        with no key.
                    allowedPrefixes:
                      items:
                        maxLength: 512
                        minLength: 6
                        type: string
                      maxItems: 32
                      type: array
                      description: Cloud storage and cached content that requests may name, such as `gs://BUCKET/FOLDER`.
                    apiKeySecretRef:
                      description: Where the key is. The Secret lives in the operator's namespace.
                      properties:
                        name:
                          description: The Secret's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        key:
                          description: The key within it.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      - key
                      type: object
                    apiKeyHeader:
                      maxLength: 64
                      pattern: ^[A-Za-z0-9-]+$
                      type: string
                      description: Sends the bare key in this header, instead of the type's own way.
                    caSecretRef:
                      description: PEM certificates of a private CA to trust for this provider.
                      properties:
                        name:
                          description: The Secret's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        key:
                          description: The key within it.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      - key
                      type: object
                    protocols:
                      items:
                        enum:
                        - chat
                        - responses
                        - messages
                        - gemini
                        - converse
                        - embeddings
                        type: string
                      maxItems: 6
                      minItems: 1
                      type: array
                      description: The protocols that it speaks, the best first. Defaults by type and model.
                    capField:
                      enum:
                      - max_tokens
                      - max_completion_tokens
                      type: string
                      description: The Chat field that it reads the output cap from. Defaults by type.
                    limits:
                      description: Known ceilings. Without them the pace starts at one call at a time and widens.
                      properties:
                        requestsPerMinute:
                          minimum: 1
                          type: integer
                          description: The most requests sent in any minute.
                          format: int64
                        tokensPerMinute:
                          allOf:
                          - pattern: '[1-9]'
                          maxLength: 24
                          pattern: ^([0-9]{1,15}|[0-9]{1,9}(\.[0-9]{1,3})?k|[0-9]{1,9}(\.[0-9]{1,6})?M)$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a number of tokens that is more than zero, such as 200000, 50k or 1.5M
                            rule: 'type(self) in [int] ? self > 0 && self <= 1000000000000000 : true'
                          description: The most tokens, input and output, used in any minute.
                        concurrentRequests:
                          minimum: 1
                          type: integer
                          description: The most requests in flight.
                          format: int64
                        requestsPerDay:
                          minimum: 1
                          type: integer
                          description: The most requests sent in a day. Days are UTC.
                          format: int64
                        tokensPerDay:
                          allOf:
                          - pattern: '[1-9]'
                          maxLength: 24
                          pattern: ^([0-9]{1,15}|[0-9]{1,9}(\.[0-9]{1,3})?k|[0-9]{1,9}(\.[0-9]{1,6})?M)$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a number of tokens that is more than zero, such as 200000, 50k or 1.5M
                            rule: 'type(self) in [int] ? self > 0 && self <= 1000000000000000 : true'
                          description: The most tokens, input and output, used in a day.
                        costUSDPerDay:
                          maximum: 1000000
                          minimum: 0.0001
                          type: number
                          description: The most dollars spent in a day.
                      type: object
                    timeout:
                      description: How long it may stay silent in a call before the call is given up.
                      maxLength: 48
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration with a unit (s, m, h or d), such as 90s, 30m or 1h30m
                        rule: self.matches(r'^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$')
                      - message: must be longer than zero
                        rule: self.matches('[1-9]')
                      default: 10m
                    costUSDPerCall:
                      maximum: 1000
                      minimum: 0
                      type: number
                      description: 'For type `http`: what one accepted request costs.'
                  required:
                  - name
                  - type
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .baseURL
                    message: is required for this type of provider
                    rule: has(self.baseURL) || self.type in ['openai', 'anthropic', 'gemini', 'openrouter', 'bedrock',
                      'vertex']
                  - fieldPath: .region
                    message: is required for bedrock and vertex, and for no other type
                    rule: has(self.region) == (self.type in ['bedrock', 'vertex'])
                  - fieldPath: .project
                    message: is required for vertex, and for no other type
                    rule: has(self.project) == (self.type in ['vertex'])
                  - fieldPath: .identity
                    message: is for azure, bedrock and vertex, in place of apiKeySecretRef
                    rule: '!has(self.identity) || (self.type in [''azure'', ''bedrock'', ''vertex''] && !has(self.apiKeySecretRef))'
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              roles:
                additionalProperties:
                  items:
                    description: One model at one provider.
                    properties:
                      provider:
                        description: The name of an entry of `spec.providers`.
                        maxLength: 63
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                        type: string
                      model:
                        description: The provider's name for the model; on Azure, the deployment.
                        maxLength: 200
                        pattern: ^[!-~]+$
                        type: string
                      baseModel:
                        maxLength: 200
                        pattern: ^[!-~]+$
                        type: string
                        description: The model's usual name, where `model` hides it. Used for its price and for
                          independence.
                      family:
                        maxLength: 63
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                        type: string
                        description: 'The family, for `independence: Family`. Read from the model''s name by default.'
                      serviceTier:
                        type: string
                        description: Asks for the provider's cheaper, slower tier. List the same model without it
                          below, to step down to.
                        enum:
                        - flex
                      price:
                        description: Replaces the price table's entry. A rung with neither is never called.
                        properties:
                          inputUSDPerMillion:
                            description: Input tokens.
                            type: number
                            x-kubernetes-validations:
                            - message: 'must be dollars per million tokens: 0 for free, or from 0.001 to 5000'
                              rule: self == 0.0 || (self >= 0.001 && self <= 5000.0)
                          outputUSDPerMillion:
                            description: Output tokens, reasoning included.
                            type: number
                            x-kubernetes-validations:
                            - message: 'must be dollars per million tokens: 0 for free, or from 0.001 to 5000'
                              rule: self == 0.0 || (self >= 0.001 && self <= 5000.0)
                          cacheReadUSDPerMillion:
                            type: number
                            x-kubernetes-validations:
                            - message: 'must be dollars per million tokens: 0 for free, or from 0.001 to 5000'
                              rule: self == 0.0 || (self >= 0.001 && self <= 5000.0)
                            description: Input read from the provider's cache. Defaults to the input price.
                          cacheWriteUSDPerMillion:
                            type: number
                            x-kubernetes-validations:
                            - message: 'must be dollars per million tokens: 0 for free, or from 0.001 to 5000'
                              rule: self == 0.0 || (self >= 0.001 && self <= 5000.0)
                            description: Input written to the provider's cache. Defaults to the provider's usual
                              markup on the input price.
                        required:
                        - inputUSDPerMillion
                        - outputUSDPerMillion
                        type: object
                      contextWindow:
                        allOf:
                        - pattern: '[1-9]'
                        maxLength: 24
                        pattern: ^([0-9]{1,15}|[0-9]{1,9}(\.[0-9]{1,3})?k|[0-9]{1,9}(\.[0-9]{1,6})?M)$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of tokens that is more than zero, such as 200000, 50k or 1.5M
                          rule: 'type(self) in [int] ? self > 0 && self <= 1000000000000000 : true'
                        description: The most tokens of input and output. Defaults to the server's or the price
                          table's figure.
                      maxOutputTokens:
                        allOf:
                        - pattern: '[1-9]'
                        maxLength: 24
                        pattern: ^([0-9]{1,15}|[0-9]{1,9}(\.[0-9]{1,3})?k|[0-9]{1,9}(\.[0-9]{1,6})?M)$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of tokens that is more than zero, such as 200000, 50k or 1.5M
                          rule: 'type(self) in [int] ? self > 0 && self <= 1000000000000000 : true'
                        description: The most tokens that the model writes in one answer.
                      tools:
                        type: boolean
                        description: Set to false to skip this rung for requests that offer tools.
                      images:
                        type: boolean
                        description: Set to false to skip this rung for requests that hold images.
                    required:
                    - provider
                    - model
                    type: object
                  maxItems: 128
                  type: array
                  x-kubernetes-validations:
                  - message: a role needs at least one rung
                    rule: size(self) > 0
                description: 'For each role, its rungs: strongest first, own hardware last.'
                maxProperties: 32
                type: object
                x-kubernetes-validations:
                - message: a role's name has up to 63 letters, digits, dashes, underscores and dots
                  rule: self.all(role, role.matches('^[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$'))
              independence:
                description: What independent roles may not share within a run.
                enum:
                - Model
                - Family
                type: string
                default: Model
              independentRoles:
                description: Groups of roles, no two of which are served by the same model.
                items:
                  items:
                    maxLength: 63
                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                    type: string
                  maxItems: 8
                  minItems: 2
                  type: array
                maxItems: 16
                type: array
                default:
                - - builder
                  - grader
              namespaceSelector:
                description: The namespaces whose runs may use this ladder. All, by default.
                properties:
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: Labels that must all match.
                    maxProperties: 32
                    type: object
                  matchExpressions:
                    description: Tests that must all pass.
                    items:
                      description: A test of one label.
                      properties:
                        key:
                          description: The label.
                          maxLength: 317
                          type: string
                        operator:
                          description: The test.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 32
                    type: array
                type: object
              quota:
                description: A daily ceiling for each namespace.
                properties:
                  costUSDPerDay:
                    description: A run is admitted or extended only while its whole budget fits. Days are UTC.
                    maximum: 1000000
                    minimum: 0
                    type: number
                required:
                - costUSDPerDay
                type: object
              notify:
                items:
                  description: Where news of the ladder's runs and batches is sent.
                  properties:
                    type:
                      description: A Slack incoming webhook, or any address that takes signed JSON.
                      enum:
                      - slack
                      - webhook
                      type: string
                    urlSecretRef:
                      description: Where its URL is. The Secret lives in the operator's namespace.
                      properties:
                        name:
                          description: The Secret's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        key:
                          description: The key within it.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      - key
                      type: object
                    signingSecretRef:
                      description: 'For `webhook`: where the key that signs each message is. By default the URL''s
                        own text is the key.'
                      properties:
                        name:
                          description: The Secret's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        key:
                          description: The key within it.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      - key
                      type: object
                    events:
                      description: What it is told of. `NearLimit` is a ceiling that is 80% used.
                      items:
                        enum:
                        - Exhausted
                        - NearLimit
                        - Succeeded
                        type: string
                      maxItems: 3
                      minItems: 1
                      type: array
                      default:
                      - Exhausted
                      - NearLimit
                      - Succeeded
                    namespaceSelector:
                      description: Limits it to these namespaces, and adds their goals and handoffs to the messages.
                        `{}` selects all.
                      properties:
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            type: string
                          description: Labels that must all match.
                          maxProperties: 32
                          type: object
                        matchExpressions:
                          description: Tests that must all pass.
                          items:
                            description: A test of one label.
                            properties:
                              key:
                                description: The label.
                                maxLength: 317
                                type: string
                              operator:
                                description: The test.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for `In` and `NotIn`.
                                items:
                                  maxLength: 63
                                  type: string
                                maxItems: 256
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          maxItems: 32
                          type: array
                      type: object
                  required:
                  - type
                  - urlSecretRef
                  type: object
                maxItems: 32
                type: array
                description: Who is told when a run or a batch is exhausted, nears a limit, or succeeds.
              probeInterval:
                description: How often a rung that is up gets a free check.
                maxLength: 48
                type: string
                x-kubernetes-validations:
                - message: must be a duration with a unit (s, m, h or d), such as 90s, 30m or 1h30m
                  rule: self.matches(r'^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$')
                - message: must be longer than zero
                  rule: self.matches('[1-9]')
                default: 1m
            required:
            - providers
            type: object
            x-kubernetes-validations:
            - fieldPath: .roles
              message: each rung's provider must name an entry of spec.providers, other than one of type http
              rule: '!has(self.roles) || self.roles.all(role, self.roles[role].all(rung, self.providers.exists(p,
                p.name == rung.provider && p.type != ''http'')))'
            - fieldPath: .roles
              message: serviceTier needs a provider of one of the types openai, azure, gemini, openrouter, compatible
              rule: '!has(self.roles) || self.roles.all(role, self.roles[role].all(rung, !has(rung.serviceTier)
                || self.providers.exists(p, p.name == rung.provider && p.type in [''openai'', ''azure'', ''gemini'',
                ''openrouter'', ''compatible''])))'
            - fieldPath: .roles
              message: a ladder has at most 512 rungs in all
              rule: '!has(self.roles) || self.roles.map(role, size(self.roles[role])).sum() <= 512'
          status:
            description: The health of every rung.
            properties:
              observedGeneration:
                description: The generation of the spec that this describes.
                type: integer
                format: int64
              conditions:
                description: '`Ready` is true while every role has a rung that is up.'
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
              secretsNamespace:
                maxLength: 64
                type: string
                description: The namespace of the Secrets that its providers name.
              notifyingSince:
                format: date-time
                maxLength: 40
                type: string
                description: When `spec.notify` was set. Nothing that happened earlier is sent.
              rungsUp:
                maxLength: 64
                type: string
                description: Rungs that are up, out of all.
              serving:
                maxLength: 330
                type: string
                description: Each role's model, on one line.
              roles:
                description: The rung that serves each role now.
                items:
                  description: Which rung a role is on.
                  properties:
                    name:
                      description: The role.
                      maxLength: 64
                      type: string
                    serving:
                      maxLength: 330
                      type: string
                      description: The highest rung that is up, as `provider/model`. Absent if none is.
                    rung:
                      type: integer
                      description: That rung's position, from 1.
                      format: int64
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
              rungs:
                description: Every rung, in the order of the spec, then each provider of type `http`.
                items:
                  description: What is known of one rung.
                  properties:
                    role:
                      description: The role that lists it.
                      maxLength: 64
                      type: string
                    provider:
                      description: Its provider.
                      maxLength: 64
                      type: string
                    model:
                      description: Its model.
                      maxLength: 330
                      type: string
                    serviceTier:
                      maxLength: 64
                      type: string
                      description: Its tier of service, if it sets one.
                    revision:
                      description: Changes with the address, key or model. All that was learnt before then is forgotten,
                        but `overrun`.
                      maxLength: 64
                      type: string
                    up:
                      description: Whether its last probe or call was answered.
                      type: boolean
                    reason:
                      description: Why, as a stable word.
                      maxLength: 64
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 330
                      type: string
                    probedAt:
                      format: date-time
                      maxLength: 40
                      type: string
                      description: When it was last tested. Refreshed every ten minutes while nothing changes.
                    restingUntil:
                      format: date-time
                      maxLength: 40
                      type: string
                      description: No call goes to it before this; then one call tests it.
                    failures:
                      description: Failed tests in a row.
                      type: integer
                      format: int64
                    price:
                      description: The price that calls are charged at.
                      properties:
                        inputUSDPerMillion:
                          description: Input tokens.
                          type: number
                        outputUSDPerMillion:
                          description: Output tokens.
                          type: number
                        source:
                          description: '`Rung`, `Table`, or `Local` for a type that is free by default.'
                          maxLength: 64
                          type: string
                      required:
                      - inputUSDPerMillion
                      - outputUSDPerMillion
                      - source
                      type: object
                    contextWindow:
                      type: integer
                      description: The context window that its server reported.
                      format: int64
                    ignoresCap:
                      type: boolean
                      description: True once it has written past an output cap.
                    overrun:
                      description: Set once it has billed past a hold. Kept while its model, and its provider's
                        name and type, stay.
                      properties:
                        inputTokens:
                          description: Input beyond a request's bound.
                          type: integer
                          format: int64
                        outputTokens:
                          description: Output beyond a request's cap.
                          type: integer
                          format: int64
                        pricePercent:
                          description: The provider's reported cost, as a percentage of the cost at the rung's price.
                          type: integer
                          format: int64
                      type: object
                  required:
                  - role
                  - provider
                  - model
                  type: object
                maxItems: 544
                type: array
            type: object
            x-kubernetes-map-type: atomic
            default:
              observedGeneration: -1
