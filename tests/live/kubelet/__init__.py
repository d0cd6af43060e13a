"""A stand-in for the kubelet of one node. It runs pods' containers as local processes, with their own commands."""

NODE = "only"
# The node's address, on the bridge that joins the pods.
HOST = "10.244.0.1"
