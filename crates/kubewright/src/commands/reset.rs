//! `reset`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use kubewright_bootstrap::reset::{self, Options};
use kubewright_config::Kind;
use kubewright_model::phase::Phase;
use kubewright_render::paths::ADMIN_KUBECONFIG;

use crate::cli::{Invocation, Phases, Run, Workflow};

pub type Reset = Phases<Flags>;

#[derive(clap::Args)]
pub struct Flags {
    /// A file with a ResetConfiguration
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Do not ask first
    #[arg(long, short)]
    force: bool,
    /// Show what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Where the keys and certificates are [default: the cluster's, or /etc/kubernetes/pki]
    #[arg(long, value_name = "DIR")]
    cert_dir: Option<String>,
    /// Empty /etc/kubernetes/tmp too, where kubeadm keeps its backups
    #[arg(long)]
    cleanup_tmp_dir: bool,
    /// The container runtime's socket [default: the kubelet's]
    #[arg(long, value_name = "URL")]
    cri_socket: Option<String>,
    /// Checks whose errors become warnings, or `all`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    ignore_preflight_errors: Vec<String>,
    /// The kubeconfig with which to reach the cluster
    #[arg(long, value_name = "FILE", default_value = ADMIN_KUBECONFIG)]
    kubeconfig: String,
}

impl Workflow for Flags {
    type Step = ();
    const PHASES: &'static [Phase<()>] = reset::PHASES;
}

impl Run for Reset {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let flags = self.flags;
        let mut input = invocation.load_config(flags.config.as_deref(), &["force"])?;
        input.set("force", Kind::Reset, "force", flags.force.then_some(true));
        input.set("dry-run", Kind::Reset, "dryRun", flags.dry_run.then_some(true));
        input.set("cleanup-tmp-dir", Kind::Reset, "cleanupTmpDir", flags.cleanup_tmp_dir.then_some(true));
        input.set("cert-dir", Kind::Reset, "certificatesDir", flags.cert_dir);
        input.set("cri-socket", Kind::Reset, "criSocket", flags.cri_socket);
        let options = Options {
            as_kubeadm: invocation.as_kubeadm,
            ignored: flags.ignore_preflight_errors,
            kubeconfig: flags.kubeconfig,
        };
        reset::run(&input, &self.selection, &options, invocation.terminal)?;
        Ok(ExitCode::SUCCESS)
    }
}
