{{- if .Values.ingress.enabled }}
{{- $ingress := .Values.ingress }}
{{- $hosts := list $ingress.apiHost $ingress.dataPlaneHost }}
{{- with .Values.domain }}
{{- $hosts = append $hosts (printf "*.%s" .) }}
{{- if hasSuffix (printf ".%s" .) (printf ".%s" $ingress.apiHost) }}
{{- fail "ingress.apiHost is under domain, where sandboxes serve their own pages: give them a domain of their own" }}
{{- end }}
{{- end }}
{{- if eq $ingress.apiHost $ingress.dataPlaneHost }}
{{- fail "ingress.apiHost and ingress.dataPlaneHost must differ" }}
{{- end }}
{{- $annotations := deepCopy $ingress.annotations }}
{{- if include "space.requiresTls" . }}
{{- if not (or $ingress.tlsSecretName .Values.dataPlane.publicUrl) }}
{{- fail "with tls.secretName, the Ingress must not take tokens over plain HTTP: set ingress.tlsSecretName" }}
{{- end }}
{{- /* ingress-nginx does not read the appProtocol of a Service. */}}
{{- $annotations = merge $annotations (dict "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS") }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "space.metadata" (list . "ingress") | nindent 2 }}
  {{- with $annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecretName }}
  tls:
    - secretName: {{ quote . }}
      hosts: {{ toJson $hosts }}
  {{- end }}
  rules:
    {{- range $hosts }}
    - host: {{ quote . }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ $.Release.Name }}-{{ eq . $ingress.apiHost | ternary "api" "data-plane" }}
                port: {name: main}
    {{- end }}
{{- end }}
