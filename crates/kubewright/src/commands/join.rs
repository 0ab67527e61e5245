//! `join`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use kubewright_agent::input::Input;
use kubewright_bootstrap::join::{self, Options, Winner};
use kubewright_config::Kind;
use kubewright_model::Reporter;
use kubewright_model::phase::Phase;
use kubewright_render::paths;
use serde_json::json;

use crate::cli::{Invocation, Phases, Run, Workflow};

pub type Join = Phases<Flags>;

#[derive(clap::Args)]
pub struct Flags {
    /// Where the cluster answers, for discovery by token
    #[arg(value_name = "HOST:PORT")]
    endpoint: Option<String>,
    /// A kubeadm configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Whose settings this node gets where the file and the cluster differ [default: neither; stop and list them]
    #[arg(long, value_name = "WHOSE")]
    cluster_config: Option<Whose>,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Checks and rules whose errors become warnings, or `all`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    ignore_preflight_errors: Vec<String>,
    /// The node's name [default: the host name]
    #[arg(long, value_name = "NAME")]
    node_name: Option<String>,
    /// The container runtime's socket [default: the one that is found]
    #[arg(long, value_name = "URL")]
    cri_socket: Option<String>,
    /// A folder of patches for the static Pods and the kubelet
    #[arg(long, value_name = "DIR")]
    patches: Option<String>,
    #[command(flatten)]
    discovery: Discovery,
    #[command(flatten)]
    role: Role,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Whose {
    /// Ignore the file's, as kubeadm does
    Cluster,
    /// Lay the file's over the cluster's, for this node alone
    File,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Discovery, in place of --config")]
struct Discovery {
    /// The token for both discovery and the kubelet's TLS bootstrap
    #[arg(long)]
    token: Option<String>,
    /// The token that verifies cluster-info [default: --token]
    #[arg(long, value_name = "TOKEN")]
    discovery_token: Option<String>,
    /// The hash of the CA's public key
    #[arg(long, value_name = "sha256:HEX", value_delimiter = ',')]
    discovery_token_ca_cert_hash: Option<Vec<String>>,
    /// Trust whoever knows the token, with no hash
    #[arg(long)]
    discovery_token_unsafe_skip_ca_verification: bool,
    /// A kubeconfig that names the cluster and its CA: a file or an HTTPS URL
    #[arg(long, value_name = "PLACE")]
    discovery_file: Option<String>,
    /// The token with which the kubelet asks for its certificate [default: --token]
    #[arg(long, value_name = "TOKEN")]
    tls_bootstrap_token: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Control plane, in place of --config")]
struct Role {
    /// Make this node a control plane
    #[arg(long)]
    control_plane: bool,
    /// The key that decrypts the uploaded CA keys
    #[arg(long, value_name = "KEY")]
    certificate_key: Option<String>,
    /// The address at which this API server is reached [default: that of the default route]
    #[arg(long, value_name = "IP")]
    apiserver_advertise_address: Option<String>,
    /// This API server's port [default: 6443]
    #[arg(long, value_name = "PORT")]
    apiserver_bind_port: Option<i32>,
}

impl Workflow for Flags {
    type Step = join::Step;
    const PHASES: &'static [Phase<join::Step>] = join::PHASES;
}

impl Run for Join {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let (mut flags, terminal) = (self.flags, invocation.terminal);
        let mut input = invocation.load_config(flags.config.as_deref(), &["endpoint", "cluster-config"])?;
        if flags.config.is_some() {
            if flags.endpoint.is_some() {
                terminal.warn("the endpoint on the command line is not used: the config's `discovery` is");
            }
        } else {
            let discovery = &mut flags.discovery;
            if flags.role.control_plane && !self.selection.is_whole() && flags.endpoint.is_none() {
                // A control plane's later phases find the cluster by what the earlier ones wrote.
                discovery.discovery_file.get_or_insert(paths::ADMIN_KUBECONFIG.to_owned());
            }
            flags.discovery.lay_over(flags.endpoint, &mut input);
            flags.role.lay_over(&mut input, terminal);
        }
        if input.has(Kind::Join) || flags.config.is_none() {
            input.set("node-name", Kind::Join, "nodeRegistration.name", flags.node_name);
            input.set("cri-socket", Kind::Join, "nodeRegistration.criSocket", flags.cri_socket);
            input.set("patches", Kind::Join, "patches.directory", flags.patches);
            input.set("dry-run", Kind::Join, "dryRun", flags.dry_run.then_some(true));
        }
        let winner = flags.cluster_config.map(|whose| match whose {
            Whose::Cluster => Winner::Cluster,
            Whose::File => Winner::File,
        });
        let options =
            Options { as_kubeadm: invocation.as_kubeadm, ignored: flags.ignore_preflight_errors, winner, detour: None };
        terminal.catch_interrupts()?;
        join::run(&input, &self.selection, options, terminal)?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Discovery {
    fn lay_over(self, endpoint: Option<String>, input: &mut Input) {
        let by_token = self.token.clone().filter(|_| self.discovery_file.is_none() || endpoint.is_some());
        let texts = [
            ("token", "discovery.bootstrapToken.token", by_token),
            ("token", "discovery.tlsBootstrapToken", self.token),
            ("discovery-token", "discovery.bootstrapToken.token", self.discovery_token),
            ("tls-bootstrap-token", "discovery.tlsBootstrapToken", self.tls_bootstrap_token),
            ("discovery-file", "discovery.file.kubeConfigPath", self.discovery_file),
            ("HOST:PORT", "discovery.bootstrapToken.apiServerEndpoint", endpoint),
        ];
        for (flag, path, value) in texts {
            input.set(flag, Kind::Join, path, value);
        }
        let (hashes, unsafely) = (self.discovery_token_ca_cert_hash, self.discovery_token_unsafe_skip_ca_verification);
        input.set("discovery-token-ca-cert-hash", Kind::Join, "discovery.bootstrapToken.caCertHashes", hashes);
        let path = "discovery.bootstrapToken.unsafeSkipCAVerification";
        input.set("discovery-token-unsafe-skip-ca-verification", Kind::Join, path, unsafely.then_some(true));
    }
}

impl Role {
    fn lay_over(self, input: &mut Input, reporter: &dyn Reporter) {
        let settings = [
            ("certificate-key", "controlPlane.certificateKey", self.certificate_key.map(|key| json!(key))),
            (
                "apiserver-advertise-address",
                "controlPlane.localAPIEndpoint.advertiseAddress",
                self.apiserver_advertise_address.map(|address| json!(address)),
            ),
            (
                "apiserver-bind-port",
                "controlPlane.localAPIEndpoint.bindPort",
                self.apiserver_bind_port.map(|port| json!(port)),
            ),
        ];
        input.set("control-plane", Kind::Join, "controlPlane", self.control_plane.then(|| json!({})));
        for (flag, path, value) in settings {
            if self.control_plane {
                input.set(flag, Kind::Join, path, value);
            } else if value.is_some() {
                reporter.warn(&format!("--{flag} does nothing without --control-plane: this node joins as a worker"));
            }
        }
    }
}
