image:
  # Required: where you pushed the image that deploy/Dockerfile makes.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

database:
  # Required: a Secret whose `url` is postgresql://USER:PASSWORD@HOST/DATABASE.
  secretName: ""

blobStore:
  # Required: s3://BUCKET[/PREFIX].
  url: ""
  # Amazon's if empty.
  endpoint: ""
  region: ""
  # Required: a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  secretName: ""
  # A Secret whose `key` encrypts snapshots. No other key opens them.
  encryptionSecretName: ""

keys:
  # A Secret with credentials-key (64 hex digits), join-token (32 or more characters) and
  # console-password. If empty, the chart makes one and keeps it. Tools that only render the chart,
  # such as Argo CD, cannot read that one back and must name their own.
  secretName: ""

# Ports of sandboxes get host names under it. Give them a domain that nothing else shares.
domain: ""

tls:
  # A kubernetes.io/tls Secret for the API's and the data plane's own listeners. They then take
  # only TLS from other pods, apart from the probes.
  secretName: ""
  # For an Ingress controller or a mesh that terminates TLS, and speaks plain HTTP to the pods.
  allowPlainHttp: false

ingress:
  enabled: false
  className: ""
  annotations: {}
  apiHost: ""
  dataPlaneHost: ""
  # A certificate for both hosts and for *.DOMAIN.
  tlsSecretName: ""

# How long a worker may be silent before its sandboxes freeze. Replacing its pod must take less,
# with the pull of the new image.
nodeLease: 5m

api:
  replicas: 2
  serviceType: ClusterIP
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  # Any other setting, as a SPACE_* variable, and the files that it names.
  env: []
  volumes: []
  volumeMounts: []

dataPlane:
  replicas: 2
  serviceType: ClusterIP
  # How clients reach it. If empty: the Ingress, or else the Service.
  publicUrl: ""
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  env: []
  volumes: []
  volumeMounts: []

controller:
  replicas: 2
  seedPool: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  env: []
  volumes: []
  volumeMounts: []

worker:
  # auto, firecracker, qemu or gvisor.
  runtime: auto
  # On the node. It holds the worker's identity and the disks of its sandboxes.
  dataDir: /var/lib/space
  # The worker's own. Sandboxes are outside its cgroup, and their pods carry their requests.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # The pods of sandboxes get these two as well. Set a key to null to drop it.
  nodeSelector:
    space.dev/kvm: "true"
  tolerations: []
  priorityClassName: ""
  maxUnavailable: 1
  env: []
  volumes: []
  volumeMounts: []

sandboxPods:
  priorityClassName: ""
  annotations: {}
  # How long an evicted pod holds its node for the sandbox to be saved.
  terminationGracePeriodSeconds: 120

# Every pod has /metrics on its port `metrics`, which no Service or Ingress leads to.
telemetry:
  logFormat: text
  otlpEndpoint: ""
  # A Secret whose `token` scrapers must send as a bearer token. Without one, only the peers in
  # networkPolicy.scrapers can read the metrics.
  metricsSecretName: ""

networkPolicy:
  enabled: true
  # Peers that may reach the API and the data plane. Anyone if empty.
  clients: []
  # Peers that may reach the metrics, such as Prometheus. No one if empty.
  scrapers: []
  # Egress rules: for PostgreSQL, S3 and the Kubernetes API; and for S3, registries and whatever
  # sandboxes may reach. DNS and SPACE's own traffic are added. No limit if empty.
  controlEgress: []
  workerEgress: []

admissionPolicy:
  # Holds the controller to the pods of sandboxes. Installing it needs rights on the whole cluster.
  enabled: true
