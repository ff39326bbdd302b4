apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: loopwatch
spec:
  serviceName: loopwatch
  replicas: 2
  podManagementPolicy: Parallel
  # The volumes hold source code, and Kafka's changelog can refill them.
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Delete
    whenScaled: Delete
  template:
    spec:
      # A Service named loopwatch would set LOOPWATCH_PORT and more, and such variables are settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # On SIGTERM a processor checkpoints and leaves its group, in about 10 s at most.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: loopwatch
      containers:
        - name: processor
          image: loopwatch
          args: [run]
          envFrom:
            - configMapRef:
                name: loopwatch
          ports:
            - name: http
              containerPort: 6066
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # Not /healthz: a restart would not bring Kafka back, and would interrupt a restore.
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/loopwatch}
            - {name: kafka, mountPath: /etc/loopwatch/kafka, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: kafka
          secret:
            secretName: loopwatch-kafka
            defaultMode: 0440
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
