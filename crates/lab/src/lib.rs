//! Throw-away Kubernetes nodes on one machine, with no route out.
