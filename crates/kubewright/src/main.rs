//! A kubeadm-compatible cluster tool: what you configure is what runs.

fn main() {}
