{{- $this := list . "controller" }}
{{- $name := printf "%s-controller" .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "space.metadata" $this | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "space.metadata" $this | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "space.metadata" $this | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
{{- if .Values.admissionPolicy.enabled }}
{{- $policy := printf "%s.%s" $name .Release.Namespace }}
---
# Limits which pods the controller may create. The namespace must admit privileged pods, so the Role
# alone would give the controller root on every node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $policy }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, DELETE]}
  matchConditions:
    - name: controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    - name: pod
      expression: "request.operation == 'DELETE' ? oldObject : object"
  validations:
    - message: the controller may only touch the pods of sandboxes
      expression: variables.pod.metadata.?labels[?'app.kubernetes.io/component'].orValue('') == 'sandbox'
    - message: the pod of a sandbox may only sleep, with no rights and no volumes
      expression: >-
        request.operation == 'DELETE' || (
          !has(object.spec.volumes) && !has(object.spec.initContainers) &&
          !object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false) &&
          !object.spec.?hostNetwork.orValue(false) &&
          object.spec.containers.all(c,
            c.image.startsWith('{{ .Values.image.repository }}:') &&
            c.?command.orValue([]) == ['sleep', 'infinity'] &&
            !has(c.env) && !has(c.envFrom) && !has(c.ports) && !has(c.lifecycle) &&
            !has(c.startupProbe) && !has(c.readinessProbe) && !has(c.livenessProbe) &&
            c.?securityContext.?runAsNonRoot.orValue(false) &&
            !c.?securityContext.?allowPrivilegeEscalation.orValue(true)))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $policy }}
spec:
  policyName: {{ $policy }}
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace }}
{{- end }}
