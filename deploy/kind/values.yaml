image:
  repository: space
  tag: dev
database:
  secretName: postgres
blobStore:
  url: s3://space
  endpoint: http://s3:8333
  secretName: s3
api:
  replicas: 1
controller:
  replicas: 1
dataPlane:
  replicas: 1
  publicUrl: http://localhost:8090
worker:
  # Do not require KVM. Without it, the `auto` runtime chooses gVisor.
  nodeSelector:
    space.dev/kvm: null
