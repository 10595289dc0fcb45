apiVersion: apps/v1
kind: Deployment
metadata:
  name: quantd
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: quantd }
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: quantd }
    spec:
      automountServiceAccountToken: false
      # A Service named quantd would otherwise add QUANTD_* variables of its own.
      enableServiceLinks: false
      # Longer than the pause before stopping plus --shutdown-timeout.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: quantd }
      containers:
        - name: quantd
          image: quantd
          ports:
            - { name: http, containerPort: 8421 }
          # QUANTD_TOKEN, QUANTD_DATABASE, QUANTD_BLOBS and the bucket's keys.
          envFrom:
            - secretRef: { name: quantd }
          # quantd takes its number of workers and its memory budget from these limits.
          resources:
            requests: { cpu: 500m, memory: 1Gi, ephemeral-storage: 4Gi }
            limits: { cpu: "2", memory: 6Gi, ephemeral-storage: 20Gi }
          # A new pod must reach the stores once, so a rollout with a wrong address goes no further.
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 3
          # Not /readyz: a store that is down would take every pod out at once, and /v1/rewrite needs no store.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          # Requests still arrive for a moment after the pod leaves the Service.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: scratch, mountPath: /var/lib/quantd }
      volumes:
        # Uploads on their way to the bucket. No job is lost with it. Keep it on disk: memory would count
        # against the limit.
        - name: scratch
          emptyDir: {}
