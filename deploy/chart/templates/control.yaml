{{- $roles := dict "api" .Values.api "controller" .Values.controller "data-plane" .Values.dataPlane }}
{{- $ports := dict "api" 8080 "controller" 8070 "data-plane" 8090 }}
{{- $keys := include "space.keys" . }}
{{- range $role, $values := $roles }}
{{- $this := list $ $role }}
{{- $port := get $ports $role }}
{{- $isController := eq $role "controller" }}
{{- $tls := and (not $isController) $.Values.tls.secretName }}
{{- $snapshotKey := and (eq $role "api") $.Values.blobStore.encryptionSecretName }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "space.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "space.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "space.selector" $this | nindent 8 }}
      {{- if $isController }}
      annotations:
        # The checksum restarts the controller when the template for sandbox pods changes.
        space.dev/sandbox-pod: {{ include "space.sandboxPod" $ | sha256sum | quote }}
      {{- end }}
    spec:
      {{- include "space.podBasics" $ | nindent 6 }}
      {{- include "space.scheduling" $values | indent 6 }}
      {{- if $isController }}
      serviceAccountName: {{ $.Release.Name }}-controller
      {{- else if eq $role "api" }}
      {{- include "space.blobStoreAccount" $ | indent 6 }}
      {{- end }}
      automountServiceAccountToken: {{ $isController }}
      securityContext: {fsGroup: 65532}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "space.selector" $this | nindent 14 }}
      containers:
        - name: {{ $role }}
          image: {{ include "space.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - serve
            - {{ $role }}
            - --credentials-key-file=/etc/space/keys/credentials-key
            {{- include "space.telemetryFlags" $ | nindent 12 }}
            {{- if $isController }}
            - --internal-listen=0.0.0.0:{{ $port }}
            - --node-lease={{ $.Values.nodeLease }}
            - --seed-pool={{ $values.seedPool }}
            - --placement=kubernetes
            - --kubernetes-pod-template=/etc/space/sandbox/pod.json
            {{- else }}
            - --{{ if eq $role "data-plane" }}data-plane-{{ end }}listen=0.0.0.0:{{ $port }}
            - --data-plane-public-url={{ include "space.dataPlaneUrl" $ }}
            {{- with $.Values.domain }}
            - --domain={{ . }}
            {{- end }}
            {{- end }}
            {{- if $tls }}
            - --tls-certificate=/etc/space/tls/tls.crt
            - --tls-key=/etc/space/tls/tls.key
            {{- if $.Values.tls.allowPlainHttp }}
            - --allow-plain-http
            {{- end }}
            {{- end }}
          env:
            # A variable instead of a flag, so that `kubectl exec … space env` sees it too.
            - {name: SPACE_DATA_DIR, value: /scratch/space}
            {{- include "space.secretVariable" (list "SPACE_DATABASE_URL" $.Values.database.secretName "url") | nindent 12 }}
            {{- if $isController }}
            {{- include "space.secretVariable" (list "SPACE_JOIN_TOKEN" $keys "join-token") | nindent 12 }}
            {{- else if eq $role "api" }}
            {{- include "space.secretVariable" (list "SPACE_CONSOLE_PASSWORD" $keys "console-password") | nindent 12 }}
            {{- include "space.blobStoreVariables" $ | nindent 12 }}
            {{- end }}
            {{- include "space.telemetryVariables" $ | nindent 12 }}
            {{- with $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: main, containerPort: {{ $port }}}
            - {name: metrics, containerPort: 9090}
          {{- include "space.probes" $ | nindent 10 }}
          lifecycle:
            # Delay the shutdown: nodes keep routing connections here briefly after the pod leaves
            # its Service.
            preStop:
              sleep: {seconds: 5}
          resources: {{ toJson $values.resources }}
          securityContext:
            {{- include "space.unprivileged" $ | nindent 12 }}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
            - {name: keys, mountPath: /etc/space/keys, readOnly: true}
            {{- if $isController }}
            - {name: sandbox, mountPath: /etc/space/sandbox, readOnly: true}
            {{- end }}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/space/tls, readOnly: true}
            {{- end }}
            {{- if $snapshotKey }}
            - {name: snapshots, mountPath: /etc/space/snapshots, readOnly: true}
            {{- end }}
            {{- with $values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        - name: keys
          secret:
            secretName: {{ quote $keys }}
            defaultMode: 0440
            items: [{key: credentials-key, path: credentials-key}]
        {{- if $isController }}
        - name: sandbox
          configMap: {name: {{ $.Release.Name }}-sandbox}
        {{- end }}
        {{- with $tls }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- with $snapshotKey }}
        - name: snapshots
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- with $values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "space.metadata" $this | nindent 2 }}
spec:
  type: {{ $values.serviceType | default "ClusterIP" }}
  {{- if eq $role "api" }}
  # The two requests that start an E2B template's build must reach one replica.
  sessionAffinity: ClientIP
  {{- end }}
  selector:
    {{- include "space.selector" $this | nindent 4 }}
  ports:
    - {name: main, port: {{ $port }}, targetPort: main{{ if and $tls (include "space.requiresTls" $) }}, appProtocol: https{{ end }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "space.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  # Without this, a database outage would make the pods unready and so block every drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "space.selector" $this | nindent 6 }}
{{- end }}
