apiVersion: apps/v1
kind: Deployment
metadata:
  name: holdfast
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app: holdfast }
  template:
    metadata:
      labels: { app: holdfast }
    spec:
      terminationGracePeriodSeconds: 50 # the pause below, drainTimeout, and time to stop the servers
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be named HOLDFAST_*
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: holdfast }
      containers:
        - name: holdfast
          image: holdfast
          args:
            - serve
            - --listen=:7411
            - --config=/etc/holdfast/config.json
            - --nats=nats://holdfast:$(NATS_PASSWORD)@nats
            - --log-json
          env:
            - name: HOLDFAST_TOKEN
              valueFrom:
                secretKeyRef: { name: holdfast, key: token }
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef: { name: holdfast, key: nats-password }
          ports:
            - { name: http, containerPort: 7411 }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          startupProbe: # a new replica waits for NATS
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          lifecycle:
            preStop: # until the Service has stopped sending requests here
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/holdfast, readOnly: true }
      volumes:
        - name: config
          configMap: { name: holdfast }
---
apiVersion: v1
kind: Service
metadata:
  name: holdfast
spec:
  selector: { app: holdfast }
  ports:
    - { name: http, port: 7411, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: holdfast
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: holdfast }
