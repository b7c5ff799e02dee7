# Made from the models by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: budgetquotas.boundedrun.dev
spec:
  group: boundedrun.dev
  scope: Namespaced
  names:
    kind: BudgetQuota
    plural: budgetquotas
    singular: budgetquota
    shortNames:
    - bq
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Today
      jsonPath: .status.today.summary
      type: string
    - name: Month
      jsonPath: .status.thisMonth.summary
      type: string
    - name: Running
      jsonPath: .status.running
      type: integer
    - name: Queued
      jsonPath: .status.queued
      type: integer
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    schema:
      openAPIV3Schema:
        type: object
        description: Limits what the runs of one namespace may spend. Tenants read it, and administrators write
          it.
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
            description: The limits. Each is optional, and if a namespace has several quotas, all of them apply.
            properties:
              costUSD:
                description: What the namespace's runs may spend together.
                properties:
                  perDay:
                    maximum: 1000000
                    minimum: 0
                    type: number
                    description: Dollars a day, through all ladders. Without it, each ladder's own `quota` applies.
                  perMonth:
                    maximum: 1000000
                    minimum: 0
                    type: number
                    description: Dollars a calendar month, through all ladders.
                type: object
              maxRun:
                description: The largest run. A larger one fails at once.
                properties:
                  costUSD:
                    maximum: 1000000
                    minimum: 0
                    type: number
                    description: The highest `budget.costUSD`.
                  wallTime:
                    maxLength: 48
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with a unit (s, m, h or d), such as 90s, 30m or 1h30m
                      rule: self.matches(r'^([0-9]{1,7}(\.[0-9]{1,3})?[smhd]){1,4}$')
                    - message: must be longer than zero
                      rule: self.matches('[1-9]')
                    description: The highest `budget.wallTime`.
                type: object
              maxRunning:
                maximum: 2000
                minimum: 0
                type: integer
                description: The most runs under way at once. A batch's items count, and a run's children share
                  its slot.
                format: int64
            type: object
          status:
            description: A report, refreshed every few seconds. The books themselves are kept out of tenants' reach.
            properties:
              observedGeneration:
                description: The generation of the spec that this describes.
                type: integer
                format: int64
              conditions:
                description: '`Ready` is true once the quota is in force. `NearlyGone` is true while 80% of a limit
                  is spent.'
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
              today:
                description: The money of this day.
                properties:
                  spentUSD:
                    description: Dollars spent, including by runs that are under way.
                    type: number
                  bookedUSD:
                    description: Dollars that runs under way may yet spend.
                    type: number
                  limitUSD:
                    type: number
                    description: The limit. Absent if this quota sets none for the period.
                  leftUSD:
                    type: number
                    description: Dollars that new runs can book under that limit.
                  endsAt:
                    description: When the next period begins.
                    format: date-time
                    maxLength: 40
                    type: string
                  summary:
                    description: Spend against the limit, for `kubectl get`.
                    maxLength: 64
                    type: string
                required:
                - endsAt
                type: object
              thisMonth:
                description: The money of this month.
                properties:
                  spentUSD:
                    description: Dollars spent, including by runs that are under way.
                    type: number
                  bookedUSD:
                    description: Dollars that runs under way may yet spend.
                    type: number
                  limitUSD:
                    type: number
                    description: The limit. Absent if this quota sets none for the period.
                  leftUSD:
                    type: number
                    description: Dollars that new runs can book under that limit.
                  endsAt:
                    description: When the next period begins.
                    format: date-time
                    maxLength: 40
                    type: string
                  summary:
                    description: Spend against the limit, for `kubectl get`.
                    maxLength: 64
                    type: string
                required:
                - endsAt
                type: object
              running:
                description: The slots that runs and batches hold.
                type: integer
                format: int64
              queued:
                description: The runs and batches that wait for the quota.
                type: integer
                format: int64
              ladderQuotas:
                description: The ladders' daily quotas that are in force.
                items:
                  description: A ladder's own daily quota, which applies because no BudgetQuota sets `costUSD.perDay`.
                  properties:
                    ladder:
                      description: The ladder.
                      maxLength: 330
                      type: string
                    today:
                      description: The money that goes through it today.
                      properties:
                        spentUSD:
                          description: Dollars spent, including by runs that are under way.
                          type: number
                        bookedUSD:
                          description: Dollars that runs under way may yet spend.
                          type: number
                        limitUSD:
                          type: number
                          description: The limit. Absent if this quota sets none for the period.
                        leftUSD:
                          type: number
                          description: Dollars that new runs can book under that limit.
                        endsAt:
                          description: When the next period begins.
                          format: date-time
                          maxLength: 40
                          type: string
                        summary:
                          description: Spend against the limit, for `kubectl get`.
                          maxLength: 64
                          type: string
                      required:
                      - endsAt
                      type: object
                  required:
                  - ladder
                  - today
                  type: object
                maxItems: 512
                type: array
              rungs:
                description: The roles, models and prices that the namespace may use.
                items:
                  description: One model that the namespace's runs can reach.
                  properties:
                    ladder:
                      description: The ladder, for `spec.ladder`.
                      maxLength: 330
                      type: string
                    role:
                      description: The role, for `spec.roles`.
                      maxLength: 64
                      type: string
                    model:
                      description: The rung, as `provider/model`. A role's rungs are listed best first.
                      maxLength: 330
                      type: string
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
                  required:
                  - ladder
                  - role
                  - model
                  type: object
                maxItems: 512
                type: array
            type: object
            x-kubernetes-map-type: atomic
            default:
              observedGeneration: -1
