# PostgreSQL and S3 for development only: the passwords are public, and the data goes with the pod.
apiVersion: v1
kind: Secret
metadata: {name: postgres, namespace: space}
stringData:
  url: postgresql://postgres:development@postgres/postgres
---
apiVersion: v1
kind: Secret
metadata: {name: minio, namespace: space}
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
metadata: {name: minio, namespace: space}
spec:
  selector:
    matchLabels: {app: minio}
  template:
    metadata:
      labels: {app: minio}
    spec:
      enableServiceLinks: false
      containers:
        - name: minio
          image: minio/minio:RELEASE.2025-01-20T14-49-07Z
          # MinIO treats a folder that exists at its first start as a bucket.
          command: [sh, -c, mkdir -p /data/space && exec minio server /data]
          env:
            - {name: MINIO_ROOT_USER, value: development}
            - {name: MINIO_ROOT_PASSWORD, value: development}
          readinessProbe:
            httpGet: {path: /minio/health/cluster, port: 9000}
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: minio, namespace: space}
spec:
  selector: {app: minio}
  ports: [{port: 9000}]
