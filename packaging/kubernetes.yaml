# Three nodes, each on a machine of its own. See docs/installing.md.
#
# It needs the image in a registry of yours, and a Secret `halfmq` with peer.key, users.toml, cert.pem and key.pem.
apiVersion: v1
kind: Service
metadata:
  name: halfmq-peers
spec:
  clusterIP: None
  # The nodes must find each other before any of them can be ready.
  publishNotReadyAddresses: true
  selector: {app: halfmq}
  ports:
    - {name: peer, port: 7652}
---
apiVersion: v1
kind: Service
metadata:
  name: halfmq
spec:
  selector: {app: halfmq}
  ports:
    - {name: native, port: 7650}
    - {name: admin, port: 7651}
    - {name: rocketmq, port: 9876}
    - {name: rocketmq-vip, port: 9874}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: halfmq
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: halfmq}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: halfmq
spec:
  serviceName: halfmq-peers
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: halfmq}
  template:
    metadata:
      labels: {app: halfmq}
    spec:
      automountServiceAccountToken: false
      # The service's own variables would begin with HALFMQ_ too.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: halfmq}
      containers:
        - name: broker
          image: halfmq
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: AT, value: "halfmq-peers.$(NAMESPACE).svc:7652"}
            - {name: HALFMQ_PEERS, value: "halfmq-0.$(AT),halfmq-1.$(AT),halfmq-2.$(AT)"}
            - {name: HALFMQ_PEER_ADVERTISE, value: "$(POD).$(AT)"}
            - {name: HALFMQ_PEER_LISTEN, value: "0.0.0.0:7652"}
            - {name: HALFMQ_PEER_KEY_FILE, value: /etc/halfmq/secrets/peer.key}
            - {name: HALFMQ_USERS_FILE, value: /etc/halfmq/secrets/users.toml}
            - {name: HALFMQ_TLS_CERT, value: /etc/halfmq/secrets/cert.pem}
            - {name: HALFMQ_TLS_KEY, value: /etc/halfmq/secrets/key.pem}
            - {name: HALFMQ_ADMIN_HOSTS, value: "halfmq,halfmq.$(NAMESPACE).svc"}
            - {name: HALFMQ_ROCKETMQ_ADVERTISE, value: "halfmq.$(NAMESPACE).svc:9876"}
          ports:
            - {name: native, containerPort: 7650}
            - {name: admin, containerPort: 7651}
            - {name: peer, containerPort: 7652}
            - {name: rocketmq, containerPort: 9876}
            - {name: rocketmq-vip, containerPort: 9874}
          # A node that rebuilds its index reads its whole log before it answers.
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 5
            failureThreshold: 2000
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 30
          # A rolling update or a drain takes the next node only once this one could stand in for it.
          readinessProbe:
            httpGet: {path: /readyz/voter, port: admin}
            periodSeconds: 2
          resources:
            requests: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/halfmq}
            - {name: secrets, mountPath: /etc/halfmq/secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: halfmq, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
