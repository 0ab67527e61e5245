//! kubeadm's configuration: API versions, defaults and validation.
