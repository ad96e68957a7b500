apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, namespace: retail}
spec:
  template:
    spec:
      initContainers:
        - {name: migrate, resources: {limits: {cpu: 500m, memory: 128Mi}}}
        - {name: proxy, restartPolicy: Always, resources: {requests: {cpu: 20m, memory: 32Mi}}}
      containers:
        - name: api
          resources:
            limits: {cpu: 1500m, memory: 512Mi}
          env:
            - {name: GOMEMLIMIT, value: 600MiB}
          readinessProbe: {httpGet: {path: /health, port: 8080}}
          livenessProbe: {httpGet: {path: /health, port: 8080}, periodSeconds: 2}
---
apiVersion: batch/v1
kind: Job
metadata: {name: report}
spec:
  template:
    spec:
      containers:
        - {name: report, resources: {requests: {memory: 200m}}}
