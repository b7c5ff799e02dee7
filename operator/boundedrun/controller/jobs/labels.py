"""The labels on a run's Jobs, pods, Secrets and volume claim."""

from boundedrun.api.fields import GROUP

RUN = f"{GROUP}/run"
"""The run's name, cut to fit a label. For people; the operator goes by the UID."""
RUN_UID = f"{GROUP}/run-uid"
START = f"{GROUP}/start"
PART = f"{GROUP}/part"
"""`agent` or `verify`; or `copy`, for the pod of `boundedrun cp`."""
JOB = "batch.kubernetes.io/job-name"
"""Kubernetes puts this on a Job's pods."""
GATE = f"{GROUP}/start"
"""A scheduling gate. A Job that loses a reply makes a second pod, so only the pod named in status passes."""
MAIN_CONTAINER = "kubectl.kubernetes.io/default-container"
"""The annotation that names the main container, which `kubectl logs` reads too."""
