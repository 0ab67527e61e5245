apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.11}
certificateKey: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
bootstrapTokens: [{token: abcdef.0123456789abcdef}]
nodeRegistration:
  ignorePreflightErrors: [SystemVerification]
  kubeletExtraArgs: [{name: node-ip, value: 192.0.2.11}]
patches: {directory: /etc/kubernetes/patches}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.33.4
controlPlaneEndpoint: 192.0.2.11:6443
encryptionAlgorithm: ECDSA-P256
networking: {podSubnet: 198.18.0.0/16, serviceSubnet: 198.19.0.0/16}
etcd: {local: {imageTag: 3.5.16-0}}
apiServer:
  certSANs: [one.lab.test, two.lab.test]
  extraArgs:
  - {name: audit-policy-file, value: /etc/kubernetes/audit/policy.yaml}
  - {name: audit-log-path, value: /var/log/audit/api.log}
  - {name: encryption-provider-config, value: /etc/kubernetes/encryption/config.yaml}
scheduler:
  extraArgs: [{name: v, value: "2"}]
  extraEnvs: [{name: API_TOKEN, value: made-up-new-token}]
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
podPidsLimit: 2048
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
configSyncPeriod: 10m
conntrack: {maxPerCore: 0}
