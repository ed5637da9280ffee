apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "space.metadata" (list . "sandbox") | nindent 2 }}
data:
  pod.json: |
    {{- include "space.sandboxPod" . | fromYaml | toPrettyJson | nindent 4 }}
