"""Code that runs in the kernels' processes, and never in the service's."""
