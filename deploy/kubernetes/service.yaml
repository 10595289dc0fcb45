apiVersion: v1
kind: Service
metadata:
  name: quantd
  labels: { app.kubernetes.io/name: quantd }
spec:
  selector: { app.kubernetes.io/name: quantd }
  ports:
    - { name: http, port: 8421, targetPort: http }
