"""The API, which the Kubernetes API server passes requests on to."""
