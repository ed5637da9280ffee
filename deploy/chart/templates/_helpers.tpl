{{/* Helpers that concern one role take (list $ ROLE) as their argument. */}}

{{- define "space.selector" -}}
app.kubernetes.io/name: space
app.kubernetes.io/instance: {{ (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "space.metadata" -}}
{{- $ := first . -}}
name: {{ $.Release.Name }}-{{ last . }}
namespace: {{ $.Release.Namespace }}
labels:
  {{- include "space.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{- define "space.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "space.keys" -}}
{{ .Values.keys.secretName | default (printf "%s-keys" .Release.Name) }}
{{- end }}

{{/* Not empty if the API and the data plane refuse plain HTTP from other pods. */}}
{{- define "space.requiresTls" -}}
{{ if and .Values.tls.secretName (not .Values.tls.allowPlainHttp) }}true{{ end }}
{{- end }}

{{- define "space.dataPlaneUrl" -}}
{{- if .Values.dataPlane.publicUrl -}}
{{ .Values.dataPlane.publicUrl }}
{{- else if .Values.ingress.enabled -}}
http{{ if .Values.ingress.tlsSecretName }}s{{ end }}://{{ .Values.ingress.dataPlaneHost }}
{{- else -}}
http{{ if include "space.requiresTls" . }}s{{ end }}://{{ .Release.Name }}-data-plane.{{ .Release.Namespace }}.svc:8090
{{- end -}}
{{- end }}

{{/* An environment variable read from a Secret. Takes (list VARIABLE SECRET KEY). */}}
{{- define "space.secretVariable" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 }}}
{{- end }}

{{- define "space.blobStoreVariables" -}}
{{- with .Values.blobStore -}}
- {name: SPACE_BLOB_STORE, value: {{ .url | quote }}}
{{- with .endpoint }}
- {name: SPACE_S3_ENDPOINT, value: {{ quote . }}}
{{- end }}
{{- with .region }}
- {name: SPACE_S3_REGION, value: {{ quote . }}}
{{- end }}
{{- if .encryptionSecretName }}
- {name: SPACE_SNAPSHOT_KEY_FILE, value: /etc/space/snapshots/key}
{{- end }}
{{- with .secretName }}
{{ include "space.secretVariable" (list "AWS_ACCESS_KEY_ID" . "AWS_ACCESS_KEY_ID") }}
{{ include "space.secretVariable" (list "AWS_SECRET_ACCESS_KEY" . "AWS_SECRET_ACCESS_KEY") }}
{{- end }}
{{- end }}
{{- end }}

{{/* For the pods that use the bucket. EKS gives them a token that only AWS accepts, so they still
     get none for Kubernetes. */}}
{{- define "space.blobStoreAccount" -}}
{{- with .Values.blobStore.serviceAccountName }}
{{- if $.Values.blobStore.secretName }}
{{- fail "set only one of blobStore.secretName and blobStore.serviceAccountName" }}
{{- end }}
serviceAccountName: {{ quote . }}
{{- end }}
{{- end }}

{{- define "space.telemetryFlags" -}}
- --metrics-listen=0.0.0.0:9090
{{- if and .Values.networkPolicy.enabled .Values.networkPolicy.scrapers (not .Values.telemetry.metricsSecretName) }}
{{- /* The network policy admits only the scrapers that the operator has named. */}}
- --allow-anonymous-metrics
{{- end }}
- --log-format={{ .Values.telemetry.logFormat }}
{{- with .Values.telemetry.otlpEndpoint }}
- {{ printf "--otlp-endpoint=%s" . | quote }}
{{- end }}
{{- end }}

{{- define "space.telemetryVariables" -}}
{{- with .Values.telemetry.metricsSecretName }}
{{- include "space.secretVariable" (list "SPACE_METRICS_TOKEN" . "token") }}
{{- end }}
{{- end }}

{{/* A pod's scheduling fields. Takes the role's section of the values. */}}
{{- define "space.scheduling" -}}
{{- with .nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- with .priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- end }}

{{- define "space.podBasics" -}}
# With service links, a Service named space-api would set SPACE_API_* variables, which SPACE reads
# as its own settings.
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "space.unprivileged" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "space.probes" -}}
# Database migrations, and a worker's trial boots, run before /healthz first responds.
startupProbe:
  httpGet: {path: /healthz, port: main}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 600
readinessProbe:
  httpGet: {path: /readyz, port: main}
  periodSeconds: 3
  timeoutSeconds: 3
livenessProbe:
  httpGet: {path: /healthz, port: main}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

{{/* The placeholder pod that reserves a sandbox's resources on its node. The controller adds the
     name, requests and affinity. */}}
{{- define "space.sandboxPod" -}}
apiVersion: v1
kind: Pod
metadata:
  labels:
    {{- include "space.selector" (list . "sandbox") | nindent 4 }}
  {{- with .Values.sandboxPods.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- include "space.podBasics" . | nindent 2 }}
  {{- include "space.scheduling" (merge (pick .Values.worker "nodeSelector" "tolerations") .Values.sandboxPods) | indent 2 }}
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: {{ .Values.sandboxPods.terminationGracePeriodSeconds }}
  containers:
    - name: sandbox
      # The worker's image, so the node has it already.
      image: {{ include "space.image" . | quote }}
      imagePullPolicy: IfNotPresent
      # As PID 1, sleep ignores SIGTERM, so a drain waits until the controller has saved the
      # sandbox.
      command: [sleep, infinity]
      securityContext:
        {{- include "space.unprivileged" . | nindent 8 }}
{{- end }}
