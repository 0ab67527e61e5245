//! What `--dry-run` and `--print-manifest` show in place of acting. No key or token is among it.

use kubewright_agent::node::dry_run;
use kubewright_model::{Context, Result};
use serde_json::Value;

use super::{Init, Step};

/// kubeadm's variable for a folder that gets the files of a dry run.
const FOLDER_VARIABLE: &str = "KUBEADM_INIT_DRYRUN_DIR";

impl Init<'_> {
    /// Shows what a phase would create in the cluster.
    pub(super) fn preview(&self, path: &str, step: Step) -> Result<()> {
        let objects = match step {
            Step::Addon(addon) if self.options.print_manifest => return self.print(&addon.objects(self.renderer)?),
            Step::Addon(addon) => addon.objects(self.renderer)?,
            Step::UploadClusterConfig => self.renderer.kubeadm_config_objects()?,
            Step::UploadKubeletConfig => self.renderer.kubelet_config_objects()?,
            Step::BootstrapTokens => self.bootstrap_objects()?,
            Step::UploadCertificates if self.certificate_key.is_none() => return Ok(()),
            _ => Vec::new(),
        };
        self.reporter.step("dryrun", &format!("Would run the phase {path}"));
        self.print(&objects)
    }

    pub(super) fn end_dry_run(&self) -> Result<()> {
        dry_run::show_files(self.renderer, self.files, FOLDER_VARIABLE, self.reporter)
    }

    fn print(&self, objects: &[Value]) -> Result<()> {
        for object in objects {
            let text = kubewright_yaml::to_yaml(object).context("cannot show an object")?;
            let text = format!("---\n{text}");
            if self.options.print_manifest { self.reporter.output(&text) } else { self.reporter.preview(&text) }
        }
        Ok(())
    }
}
