"""`boundedrun cp`: a pod reads the workspace, and its archive is unpacked on this machine."""
