# Teaches Argo CD the health of runs, batches and ladders:
#   kubectl patch configmap argocd-cm -n argocd --patch-file argocd-health.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.boundedrun.dev_BoundedRun: &by-phase |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the operator"}
    end
    local by_phase = {Succeeded = "Healthy", Exhausted = "Degraded", Suspended = "Suspended"}
    return {status = by_phase[status.phase] or "Progressing", message = status.reason .. ": " .. status.message}

  resource.customizations.health.boundedrun.dev_BoundedBatch: *by-phase

  resource.customizations.health.boundedrun.dev_FleetLadder: |
    local status = obj.status or {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" and status.observedGeneration == obj.metadata.generation then
        if condition.status == "True" then
          return {status = "Healthy", message = condition.message}
        end
        return {status = condition.reason == "NotProbed" and "Progressing" or "Degraded", message = condition.message}
      end
    end
    return {status = "Progressing", message = "waiting for the operator"}
