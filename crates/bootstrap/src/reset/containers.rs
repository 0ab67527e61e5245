//! Removes the kubelet's Pods from the container runtime.

use kubewright_agent::local;
use kubewright_host::cri::{self, Runtime, Sandbox};
use kubewright_model::objects::NAMESPACE;
use kubewright_model::{Reporter, Result};

/// `socket` may be empty. A runtime that does not answer is only a warning: a broken node must still reset.
pub(super) fn remove_all(socket: &str, reporter: &dyn Reporter) -> Result<()> {
    let socket = if socket.is_empty() { local::cri_socket()? } else { socket.to_owned() };
    let attempt = || {
        let runtime = Runtime::new(&socket)?;
        // A network plugin that runs as a Pod is needed to take down the others' networks.
        let (own, others): (Vec<_>, Vec<_>) =
            runtime.sandboxes()?.into_iter().partition(|sandbox| sandbox.namespace == NAMESPACE);
        let results: Vec<_> = others.iter().chain(&own).map(|sandbox| remove(&runtime, sandbox, reporter)).collect();
        results.into_iter().collect::<cri::Result<()>>()
    };
    if let Err(error) = attempt() {
        reporter.warn(&format!("some containers may be left: {error}"));
    }
    Ok(())
}

fn remove(runtime: &Runtime, sandbox: &Sandbox, reporter: &dyn Reporter) -> cri::Result<()> {
    reporter.progress(&format!("removing the Pod {}/{}", sandbox.namespace, sandbox.name));
    runtime.stop_sandbox(&sandbox.id)?;
    runtime.remove_sandbox(&sandbox.id)
}
