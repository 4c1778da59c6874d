apiVersion: apps/v1
kind: Deployment
metadata:
  name: eigenstream-notifier
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: notifier}
  template:
    metadata:
      labels: {app.kubernetes.io/component: notifier}
    spec:
      containers:
        - name: eigenstream
          args: [notifier, --allow-no-targets]
          envFrom: # EIGENSTREAM_ALERTMANAGER_URL and the like
            - secretRef: {name: eigenstream-alerts, optional: true}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
