//! The last words of `init`. Other programs scrape the join commands from them.

use kubewright_model::Result;

use super::Init;
use crate::tokens::JoinCommand;

const NEXT_STEPS: &str = "
Your Kubernetes control-plane has initialized successfully!

To use the cluster as root:

  export KUBECONFIG=/etc/kubernetes/admin.conf

Nodes become Ready once a Pod network is installed.
";

impl Init<'_> {
    pub(super) fn show_join_command(&self) -> Result<()> {
        self.reporter.output(NEXT_STEPS);
        let Some(first) = self.tokens.first() else { return Ok(()) };
        let token = Some(&first.token).filter(|_| !self.options.hide_token);
        let command = JoinCommand::new(self.options.program, &self.admin_kubeconfig()?, token)?;
        if !self.renderer.cluster.control_plane_endpoint.is_empty() {
            let (key, hide) = (self.certificate_key.as_ref(), self.options.hide_certificate_key);
            let needs = match key {
                Some(_) => "within two hours, and keeping the certificate key secret",
                None => "after copying the CAs and the service account key to it",
            };
            let line = command.control_plane(key, hide);
            self.reporter.output(&format!("\nTo add a control plane, run this on it as root, {needs}:\n\n  {line}\n"));
        }
        self.reporter.output(&format!("\nTo add a worker, run this on it as root:\n\n{}\n", command.worker()));
        Ok(())
    }
}
