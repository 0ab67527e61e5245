//! Files and services that the tests' configs name.

use anyhow::Result;
use kubewright_lab::{Machine, require_program};
use serde_json::{Value, json};

/// An audit policy that records every request.
pub const AUDIT_POLICY: &str = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]\n";

/// An EncryptionConfiguration that gives Secrets these providers.
pub fn encryption_config(providers: Value) -> String {
    let resources = json!([{"resources": ["secrets"], "providers": providers}]);
    json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": resources})
        .to_string()
}

/// Starts a real image registry with this config file. It may not listen yet when this returns.
pub fn spawn_registry(machine: &Machine, config: &str) -> Result<()> {
    require_program("docker-registry", "docker-registry")?;
    machine.put("/usr/bin/docker-registry", "/root/docker-registry")?;
    machine.write("/root/registry.yaml", config)?;
    machine.spawn("/root/docker-registry serve /root/registry.yaml", "/root/registry.log")
}
