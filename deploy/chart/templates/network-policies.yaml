{{- define "space.peers" -}}
{{- $ := first . -}}
- podSelector:
    matchLabels:
      app.kubernetes.io/name: space
      app.kubernetes.io/instance: {{ $.Release.Name }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: {{ rest . | toJson }}}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $control := include "space.peers" (list . "api" "controller" "data-plane") }}
{{- $workers := include "space.peers" (list . "worker") }}
{{- $controllers := include "space.peers" (list . "controller") }}
{{- range $role := list "api" "controller" "data-plane" "worker" }}
{{- $isWorker := eq $role "worker" }}
{{- $egress := ternary $policy.workerEgress $policy.controlEgress $isWorker }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "space.metadata" (list $ $role) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "space.selector" (list $ $role) | nindent 6 }}
  policyTypes: [Ingress{{ if $egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: main}]
      {{- if $isWorker }}
      from:
        {{- $control | nindent 8 }}
      {{- else if eq $role "controller" }}
      from:
        {{- $workers | nindent 8 }}
      {{- else if $policy.clients }}
      from: {{ toJson $policy.clients }}
      {{- end }}
    {{- with $policy.scrapers }}
    - ports: [{port: metrics}]
      from: {{ toJson . }}
    {{- end }}
  {{- with $egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: {{ ternary 8070 8071 $isWorker }}}]
      to:
        {{- ternary $controllers $workers $isWorker | nindent 8 }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
---
# A sandbox's traffic passes through its worker, never through its pod.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "space.metadata" (list . "sandbox") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "space.selector" (list . "sandbox") | nindent 6 }}
  policyTypes: [Ingress, Egress]
{{- end }}
