//! Looks inside container images, in archives and registries.
