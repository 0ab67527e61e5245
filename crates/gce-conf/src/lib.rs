//! Reads gce.conf by gcfg's syntax.
