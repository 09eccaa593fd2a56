apiVersion: apps/v1
kind: Deployment
metadata:
  name: ground-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: ground-worker }
  template:
    metadata:
      labels: { app: ground-worker }
    spec:
      terminationGracePeriodSeconds: 600
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: worker
          image: ground
          args: [worker, --metrics-host, 0.0.0.0, --metrics-port, "9100"]
          ports:
            - { name: metrics, containerPort: 9100 }
          readinessProbe:
            tcpSocket: { port: metrics }
          livenessProbe:
            tcpSocket: { port: metrics }
            initialDelaySeconds: 30
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true }
          volumeMounts:
            - { name: settings, mountPath: /etc/ground, readOnly: true }
            - { name: passwords, mountPath: /run/secrets/ground, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: settings
          configMap: { name: ground-settings }
        - name: passwords
          secret: { secretName: ground-passwords }
        - name: scratch
          emptyDir: {}
