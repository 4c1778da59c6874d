apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: eigenstream-redis
spec:
  serviceName: eigenstream-redis
  selector:
    matchLabels: {app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/component: redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: valkey/valkey:9
          command: [valkey-server]
          args: [
            --dir, /data, --port, "6379", --requirepass, $(REDISCLI_AUTH),
            --appendonly, "yes", --appendfsync, always, --save, "", --rdbcompression, "no",
            --maxmemory, 4gb, --maxmemory-policy, noeviction,
          ]
          env:
            - name: REDISCLI_AUTH # valkey-cli reads it too
              valueFrom:
                secretKeyRef: {name: eigenstream, key: redis-password}
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
          readinessProbe:
            exec:
              command: [sh, -c, "valkey-cli -p 6379 ping | grep -q PONG"]
            periodSeconds: 2
            timeoutSeconds: 5
          resources: # above maxmemory, for the copy of changed pages while the file is rewritten
            requests: {cpu: "1", memory: 6Gi}
            limits: {memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 16Gi} # the file reaches twice the memory, and a rewrite adds a third copy
---
apiVersion: v1
kind: Service
metadata:
  name: eigenstream-redis
spec:
  selector: {app.kubernetes.io/component: redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: eigenstream-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: eigenstream}
