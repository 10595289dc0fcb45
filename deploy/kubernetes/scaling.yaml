apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: quantd
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: quantd }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    # One replica for every 20 jobs that wait. It needs a metrics adapter: see docs/team.md.
    - type: External
      external:
        metric: { name: quantd_jobs_queued }
        target: { type: AverageValue, averageValue: "20" }
    # Calls to /v1/rewrite never join the queue.
    - type: Resource
      resource:
        name: cpu
        target: { type: AverageValue, averageValue: 1400m }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: quantd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: quantd }
