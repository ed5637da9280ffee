{{- if not .Values.keys.secretName }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "space.keys" .)).data | default dict }}
{{- if and .Release.IsUpgrade (not (hasKey $kept "credentials-key")) }}
{{- fail (printf "the Secret %s has gone, and a new key would not open the database: restore it, or set keys.secretName" (include "space.keys" .)) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "space.metadata" (list . "keys") | nindent 2 }}
  annotations:
    # Keep this Secret on uninstall: the database outlives the release, and is useless without the
    # key.
    helm.sh/resource-policy: keep
data:
  {{- range list "credentials-key" "join-token" "console-password" }}
  {{ . }}: {{ get $kept . | default (randBytes 32 | sha256sum | b64enc) | quote }}
  {{- end }}
{{- end }}
