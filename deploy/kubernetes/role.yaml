# What the API, the workers and the notifier have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      # Or a Service named eigenstream would set EIGENSTREAM_PORT, which is one of our options.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: tmp
          emptyDir: {}
      containers:
        - name: eigenstream
          image: eigenstream
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: eigenstream, key: redis-password}
            - name: EIGENSTREAM_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@eigenstream-redis:6379
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
