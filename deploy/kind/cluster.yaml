kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: space
nodes:
  - role: control-plane
    extraMounts:
      # A node's own /dev lacks the loop devices that are made after it starts.
      - {hostPath: /dev, containerPath: /dev}
