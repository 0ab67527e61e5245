//! The facts of each Kubernetes release, as data.
