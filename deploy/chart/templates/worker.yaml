{{- $this := list . "worker" }}
{{- $values := .Values.worker }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "space.metadata" $this | nindent 2 }}
spec:
  updateStrategy:
    # No surge, because only one worker at a time can use a node's data folder.
    rollingUpdate: {maxUnavailable: {{ $values.maxUnavailable }}, maxSurge: 0}
  selector:
    matchLabels:
      {{- include "space.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "space.selector" $this | nindent 8 }}
    spec:
      {{- include "space.podBasics" . | nindent 6 }}
      {{- include "space.scheduling" $values | indent 6 }}
      {{- include "space.blobStoreAccount" . | indent 6 }}
      automountServiceAccountToken: false
      # Engines must outlive this pod, so they run outside its PID namespace and its cgroup.
      hostPID: true
      containers:
        - name: worker
          image: {{ include "space.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - worker
            - --controller={{ .Release.Name }}-controller.{{ .Release.Namespace }}.svc:8070
            - --internal-listen=0.0.0.0:8071
            - --advertise=$(POD_IP):8071
            - --node-name=$(NODE_NAME)
            - --runtime={{ $values.runtime }}
            - --detach-cgroups
            {{- include "space.telemetryFlags" . | nindent 12 }}
          env:
            # The same path as on the node, because the name of the engines' cgroup is derived from
            # it.
            - {name: SPACE_DATA_DIR, value: {{ quote $values.dataDir }}}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- include "space.secretVariable" (list "SPACE_JOIN_TOKEN" (include "space.keys" .) "join-token") | nindent 12 }}
            {{- include "space.blobStoreVariables" . | nindent 12 }}
            {{- include "space.telemetryVariables" . | nindent 12 }}
            {{- with $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: main, containerPort: 8071}
            - {name: metrics, containerPort: 9090}
          {{- include "space.probes" . | nindent 10 }}
          resources: {{ toJson $values.resources }}
          securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0}
          # The default path would leave a file in the node's /dev, which this container mounts.
          terminationMessagePath: /termination-log
          volumeMounts:
            - {name: data, mountPath: {{ quote $values.dataDir }}}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            # A container's own /dev lacks the loop devices that are made after it starts.
            - {name: devices, mountPath: /dev}
            {{- if .Values.blobStore.encryptionSecretName }}
            - {name: snapshots, mountPath: /etc/space/snapshots, readOnly: true}
            {{- end }}
            {{- with $values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: data
          hostPath: {path: {{ quote $values.dataDir }}, type: DirectoryOrCreate}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: devices
          hostPath: {path: /dev, type: Directory}
        {{- with .Values.blobStore.encryptionSecretName }}
        - name: snapshots
          secret: {secretName: {{ quote . }}, defaultMode: 0400}
        {{- end }}
        {{- with $values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
