# PostgreSQL and S3 for development only: the passwords are public, and the data goes with the pod.
apiVersion: v1
kind: Secret
metadata: {name: postgres, namespace: space}
stringData:
  url: postgresql://postgres:development@postgres/postgres
---
apiVersion: v1
kind: Secret
metadata: {name: s3, namespace: space}
stringData:
  AWS_ACCESS_KEY_ID: development
  AWS_SECRET_ACCESS_KEY: development
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: postgres, namespace: space}
spec:
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      containers:
        - name: postgres
          image: postgres:15
          env:
            - {name: POSTGRES_PASSWORD, value: development}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1]
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
      volumes:
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: postgres, namespace: space}
spec:
  selector: {app: postgres}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: s3, namespace: space}
spec:
  selector:
    matchLabels: {app: s3}
  template:
    metadata:
      labels: {app: s3}
    spec:
      enableServiceLinks: false
      containers:
        - name: seaweedfs
          image: chrislusf/seaweedfs:4.18
          command:
            - weed
            - -logtostderr
            - server
            - -s3
            - -dir=/data
            - -ip=127.0.0.1
            - -s3.ip.bind=0.0.0.0
            - -master.volumeSizeLimitMB=256
            - -volume.max=0
          # SeaweedFS makes these the keys of its administrator.
          envFrom:
            - secretRef: {name: s3}
          # The first upload also creates the bucket.
          startupProbe:
            exec:
              command:
                - sh
                - -c
                - >-
                  curl -fsS -X PUT -d yes --aws-sigv4 aws:amz:us-east-1:s3
                  -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD'
                  -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" http://127.0.0.1:8333/space/ready
            periodSeconds: 2
            timeoutSeconds: 30
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: 8333}
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: s3, namespace: space}
spec:
  selector: {app: s3}
  ports: [{port: 8333}]
