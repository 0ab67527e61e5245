//! Keys, certificates, kubeconfigs and bootstrap tokens.
