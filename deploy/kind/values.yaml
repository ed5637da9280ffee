image:
  repository: space
  tag: dev
database:
  secretName: postgres
blobStore:
  url: s3://space
  endpoint: http://minio:9000
  secretName: minio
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
