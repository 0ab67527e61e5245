#!/usr/bin/env bash
# by-hand.sh RELEASE: what `apply` does with the Inventory, with stock kubeadm, on one host after another.
set -euo pipefail
supplies=binaries/$1/$(uname -m)
on() { ssh -J node6 "$1" sudo bash -ec "'$2'"; }

for host in node1 node2 node3 node4; do
    tar -ch containerd.toml stock.yaml -C "$supplies" . -C "/lab/releases/$1/bin" kubeadm \
        -C /etc/systemd/system kubelet.service kubelet.service.d -C /usr/lib/systemd/system containerd.service | on $host '
        mkdir -p /root/new /etc/containerd /opt/cni/bin; cd /root/new; tar -x --no-same-owner; sha256sum --quiet -c SHA256SUMS
        mv containerd.toml /etc/containerd/config.toml; mv cni/* /opt/cni/bin/; mv ./*.service* /etc/systemd/system/
        mv containerd* ctr runc kubelet kubeadm /usr/bin/; sysctl -qw net.ipv4.ip_forward=1
        systemctl daemon-reload; systemctl enable kubelet; systemctl enable --now containerd
        ctr -n k8s.io images import images.tar'
done

key=$(on node1 'kubeadm init --config /root/new/stock.yaml --upload-certs' | grep -oP -e '--certificate-key \K\w+')
join="$(on node1 'kubeadm token create --print-join-command') --ignore-preflight-errors SystemVerification"
on node2 "$join --control-plane --certificate-key $key"
on node3 "$join --control-plane --certificate-key $key"
on node4 "$join"
