apiVersion: v1
kind: Service
metadata:
  name: loopwatch
spec:
  clusterIP: None
  # Prometheus finds the pods by this name, and must see the unhealthy ones too.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: loopwatch
  ports:
    - name: http
      port: 6066
      targetPort: http
