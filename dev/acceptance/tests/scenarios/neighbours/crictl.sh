#!/usr/bin/env bash
# Stands in for crictl, which minikube insists on and the lab's sources do not have. kubewright never runs it.
set -euo pipefail
[[ $1 != --timeout=* ]] || shift
case $1 in
    version) ctr version ;;
    info) echo '{}' ;;
    ps) ctr -n k8s.io containers list --quiet 'labels."io.cri-containerd.kind"==container' ;;
    stop) for id in "${@:3}"; do ctr -n k8s.io tasks kill --signal KILL "$id" || true; done ;;
    *) echo "the stand-in for crictl has no $1" >&2 && exit 1 ;;
esac
