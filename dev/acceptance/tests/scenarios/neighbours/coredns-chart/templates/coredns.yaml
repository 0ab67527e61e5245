# CoreDNS under kubeadm's names. It uses kubeadm's service account.
{{- $selector := dict "k8s-app" "kube-dns" | merge (.Values.selector | default dict) | toJson }}
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns}
data:
  Corefile: |
    .:53 {
        health
        ready
        kubernetes cluster.local {
            ttl 7
        }
    }
---
apiVersion: v1
kind: Service
metadata: {name: kube-dns}
spec:
  clusterIP: 198.19.0.10
  selector: {{ $selector }}
  ports:
  - {name: dns, port: 53, protocol: UDP}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns}
spec:
  replicas: 1
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels: {{ $selector }}
    spec:
      serviceAccountName: coredns
      tolerations: [{operator: Exists}]
      containers:
      - name: coredns
        image: registry.k8s.io/coredns/coredns:v1.12.0
        args: [-conf, /etc/coredns/Corefile]
        volumeMounts: [{name: config-volume, mountPath: /etc/coredns}]
      volumes: [{name: config-volume, configMap: {name: coredns}}]
