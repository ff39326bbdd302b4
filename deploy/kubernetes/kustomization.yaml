# Processors for your own Kafka. Set the image and the settings, and create the Secret: docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: loopwatch

labels:
  - pairs:
      app.kubernetes.io/name: loopwatch
    includeSelectors: true

resources:
  - statefulset.yaml
  - service.yaml
  - disruption-budget.yaml

images:
  - name: loopwatch
    newName: images.example.com/loopwatch
    newTag: 0.1.0

# The ConfigMap's name gets a hash of its content, so a changed setting restarts the pods.
configMapGenerator:
  - name: loopwatch
    literals:
      - LOOPWATCH_BROKER=kafka.example.com:9093
      - LOOPWATCH_TLS_CA_FILE=/etc/loopwatch/kafka/ca.pem
      - LOOPWATCH_SASL_MECHANISM=SCRAM-SHA-512
      - LOOPWATCH_SASL_USERNAME=loopwatch
      - LOOPWATCH_SASL_PASSWORD_FILE=/etc/loopwatch/kafka/password
      - LOOPWATCH_REPLICATION_FACTOR=3
      - LOOPWATCH_LOG_FORMAT=json
