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
  # The S3 endpoint. Amazon S3 is used if this is empty.
  endpoint: ""
  region: ""
  # Set one of the next two. With neither, the API and the workers use their node's instance role.
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  secretName: ""
  # A ServiceAccount of yours that has a role, through EKS Pod Identity or a web identity (IRSA).
  serviceAccountName: ""
  # Optional: a Secret whose `key` encrypts snapshots. They cannot be read with any other key.
  encryptionSecretName: ""

keys:
  # A Secret with credentials-key (64 hex digits), join-token (32 or more characters) and
  # console-password. If empty, the chart generates one and keeps it. Tools that only render the
  # chart, such as Argo CD, cannot read a generated Secret back, so with them you must name your
  # own.
  secretName: ""

# Sandbox ports get host names under this domain. Use a domain that nothing else shares.
domain: ""

tls:
  # A kubernetes.io/tls Secret for the listeners of the API and the data plane. If it is set, they
  # accept only TLS from other pods, except for health probes.
  secretName: ""
  # Set this if an Ingress controller or a mesh terminates TLS and sends plain HTTP to the pods.
  allowPlainHttp: false

ingress:
  enabled: false
  className: ""
  annotations: {}
  apiHost: ""
  dataPlaneHost: ""
  # A certificate for both hosts and for *.DOMAIN.
  tlsSecretName: ""

# How long a worker may go without a heartbeat before its sandboxes are frozen. Replacing a worker's
# pod, including the pull of the new image, must take less time than this.
nodeLease: 5m

api:
  replicas: 2
  serviceType: ClusterIP
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  # Any other settings, as SPACE_* variables, and volumes for the files that they refer to.
  env: []
  volumes: []
  volumeMounts: []

dataPlane:
  replicas: 2
  serviceType: ClusterIP
  # The URL at which clients reach this role. Defaults to the Ingress, or else the Service.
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
  # A folder on the node, which holds the worker's identity and the disks of its sandboxes.
  dataDir: /var/lib/space
  # For the worker process only. Sandboxes run outside its cgroup, and their placeholder pods carry
  # their requests.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # nodeSelector and tolerations also apply to sandbox pods. Set a key to null to drop it.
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
  # How long an evicted pod may delay its node's drain while the sandbox is being saved.
  terminationGracePeriodSeconds: 120

# Every pod serves /metrics on its port `metrics`, which no Service or Ingress exposes.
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
  # Egress rules. controlEgress must allow PostgreSQL, S3 and the Kubernetes API. workerEgress must
  # allow S3, registries and whatever sandboxes may reach. With a role, both must also allow the
  # service that gives out its keys. DNS and SPACE's own traffic are added automatically. An empty
  # list allows everything.
  controlEgress: []
  workerEgress: []

admissionPolicy:
  # Restricts the controller to managing sandbox pods. Installing it needs cluster-wide rights.
  enabled: true
