"""The code interpreter: E2B's HTTP interface in front of Jupyter kernels.

It runs in the guest, where it is installed as `space_interpreter`.
"""
