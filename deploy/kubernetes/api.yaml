apiVersion: apps/v1
kind: Deployment
metadata:
  name: ground-api
spec:
  replicas: 2
  selector:
    matchLabels: { app: ground-api }
  template:
    metadata:
      labels: { app: ground-api }
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: api
          image: ground
          args: [serve, --host, 0.0.0.0, --port, "8080"]
          ports:
            - { name: http, containerPort: 8080 }
          # /health asks nothing of the servers, so an outage of search takes no pod out.
          readinessProbe:
            httpGet: { path: /api/v1/health, port: http }
          livenessProbe:
            httpGet: { path: /api/v1/health, port: http }
            initialDelaySeconds: 30
            timeoutSeconds: 10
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
---
apiVersion: v1
kind: Service
metadata:
  name: ground
spec:
  selector: { app: ground-api }
  ports:
    - { port: 80, targetPort: http }
