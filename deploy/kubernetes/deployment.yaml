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
          # The memory limit covers workers times max-memory, and 1 GiB more.
          env:
            - { name: QUANTD_WORKERS, value: "2" }
            - { name: QUANTD_MAX_MEMORY, value: 2GiB }
          resources:
            requests: { cpu: 500m, memory: 1Gi, ephemeral-storage: 4Gi }
            limits: { cpu: "2", memory: 5Gi, ephemeral-storage: 20Gi }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 3
          readinessProbe:
            httpGet: { path: /readyz, port: http }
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
        # Uploads on their way to the bucket. No job is lost with it.
        - name: scratch
          emptyDir: {}
