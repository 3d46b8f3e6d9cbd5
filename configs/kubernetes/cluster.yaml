# A standing cluster for the Dask operator. Its scheduler is tls://daskfe-scheduler:8786.
# It needs network-policy.yaml, and the secrets daskfe-tls and daskfe-s3 that docs/clusters.md describes.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: daskfe  # also in the service's selector and in DASK_SCHEDULER_ADDRESS
  labels:
    app.kubernetes.io/name: daskfe  # the operator hands it down to the pods, where the policy finds it
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      containers:
        - name: scheduler
          image: daskfe:0.1.0
          command: [dask, scheduler]
          args: [--host, $(POD_IP), --port, "8786", --no-dashboard, --dashboard-address, "$(POD_IP):8787",
                 --preload, daskfe.tls,
                 --tls-ca-file, /run/daskfe/tls.crt, --tls-cert, /run/daskfe/tls.crt, --tls-key, /run/daskfe/tls.key]
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # The operator retires workers through this API. No other page is served.
            - name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES
              value: "['distributed.http.scheduler.api', 'distributed.http.health']"
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
          volumeMounts:
            - {name: tls, mountPath: /run/daskfe, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: daskfe-tls}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: daskfe
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 2
    spec:
      automountServiceAccountToken: false
      containers:
        - name: worker
          image: daskfe:0.1.0
          command: [dask, worker]
          args: [--host, $(POD_IP), --name, $(DASK_WORKER_NAME), --nthreads, "2", --memory-limit, 4GB,
                 --dashboard-address, "127.0.0.1:0", --preload, daskfe.tls, --preload-nanny, daskfe.tls,
                 --tls-ca-file, /run/daskfe/tls.crt, --tls-cert, /run/daskfe/tls.crt, --tls-key, /run/daskfe/tls.key]
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://daskfe-scheduler:8786"}
          envFrom:
            - secretRef: {name: daskfe-s3}
          resources:
            requests: {cpu: "2", memory: 4G}
            limits: {memory: 4G}
          volumeMounts:
            - {name: tls, mountPath: /run/daskfe, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: daskfe-tls}
