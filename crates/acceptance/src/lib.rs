//! Tests against real kubeadm and on real nodes.
