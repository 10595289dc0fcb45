# Replicas of quantd on a PostgreSQL database and an S3 bucket that you provide: see docs/team.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - scaling.yaml
images:
  - name: quantd
    newName: registry.example.com/quantd
    newTag: 0.2.0
