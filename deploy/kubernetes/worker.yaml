# A worker has no probes: one that stops renewing its leases loses its streams to the others.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: eigenstream-worker
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: eigenstream
          args: [worker, --model-memory, "768"]
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 2Gi}
---
# Needs an adapter that serves this Prometheus metric as an external one. Without it there are two workers.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: eigenstream-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: eigenstream-worker}
  minReplicas: 2
  maxReplicas: 32 # the number of partitions
  metrics:
    - type: External
      external:
        metric: {name: eigenstream_queue_age_seconds}
        target: {type: Value, value: "10"}
  behavior: # each change moves streams, whose models must then be loaded again
    scaleUp:
      stabilizationWindowSeconds: 60
      policies: [{type: Percent, value: 100, periodSeconds: 120}]
    scaleDown:
      stabilizationWindowSeconds: 900
      policies: [{type: Pods, value: 1, periodSeconds: 900}]
