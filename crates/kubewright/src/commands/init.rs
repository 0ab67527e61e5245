//! `init`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use kubewright_agent::input::Input;
use kubewright_bootstrap::init::{self, Options};
use kubewright_config::Kind;
use kubewright_model::phase::Phase;
use serde_json::json;

use crate::cli::{Invocation, Phases, Run, Workflow};

pub type Init = Phases<Flags>;

#[derive(clap::Args)]
pub struct Flags {
    /// A kubeadm configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Checks and rules whose errors become warnings, or `all`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    ignore_preflight_errors: Vec<String>,
    /// Store the CA keys, encrypted, for other control planes to download
    #[arg(long)]
    upload_certs: bool,
    /// Leave the bootstrap token out of the output
    #[arg(long)]
    skip_token_print: bool,
    /// Leave the certificate key out of the output
    #[arg(long)]
    skip_certificate_key_print: bool,
    /// The node's name [default: the host name]
    #[arg(long, value_name = "NAME")]
    node_name: Option<String>,
    /// The container runtime's socket [default: the one that is found]
    #[arg(long, value_name = "URL")]
    cri_socket: Option<String>,
    #[command(flatten)]
    settings: Settings,
    /// The kubeconfig with which to reach the cluster [default: /etc/kubernetes/admin.conf]
    #[arg(long, value_name = "FILE", help_heading = "For single phases")]
    kubeconfig: Option<String>,
    /// Where the kubeconfigs go [default: /etc/kubernetes]
    #[arg(long, value_name = "DIR", help_heading = "For single phases")]
    kubeconfig_dir: Option<String>,
    /// Print an addon's objects instead of installing them
    #[arg(long, help_heading = "For single phases")]
    print_manifest: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "In place of --config")]
struct Settings {
    /// The release to run [default: the installed kubelet's]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<String>,
    /// The address at which this API server is reached [default: that of the default route]
    #[arg(long, value_name = "IP")]
    apiserver_advertise_address: Option<String>,
    /// This API server's port [default: 6443]
    #[arg(long, value_name = "PORT")]
    apiserver_bind_port: Option<i32>,
    /// More names and addresses for the API server's certificate
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    apiserver_cert_extra_sans: Option<Vec<String>>,
    /// A stable name or address for all control planes
    #[arg(long, value_name = "HOST[:PORT]")]
    control_plane_endpoint: Option<String>,
    /// The Pods' subnet, from which each node gets a part
    #[arg(long, value_name = "CIDR")]
    pod_network_cidr: Option<String>,
    /// The Services' subnet [default: 10.96.0.0/12]
    #[arg(long, value_name = "CIDR")]
    service_cidr: Option<String>,
    /// The Services' domain [default: cluster.local]
    #[arg(long, value_name = "DOMAIN")]
    service_dns_domain: Option<String>,
    /// Where images come from [default: registry.k8s.io]
    #[arg(long, value_name = "PREFIX")]
    image_repository: Option<String>,
    /// kubeadm's own feature gates, as NAME=true,NAME=false
    #[arg(long, value_name = "LIST", value_parser = crate::cli::feature_gates)]
    feature_gates: Option<BTreeMap<String, bool>>,
    /// A folder of patches for the static Pods, the kubelet and the addons
    #[arg(long, value_name = "DIR")]
    patches: Option<String>,
    /// Where keys and certificates go [default: /etc/kubernetes/pki]
    #[arg(long, value_name = "DIR")]
    cert_dir: Option<String>,
    /// The key for --upload-certs: 32 bytes in hex [default: a random one]
    #[arg(long, value_name = "KEY")]
    certificate_key: Option<String>,
    /// The bootstrap token [default: a random one]
    #[arg(long)]
    token: Option<String>,
    /// How long the token lasts; 0 is for ever [default: 24h]
    #[arg(long, value_name = "DURATION")]
    token_ttl: Option<String>,
}

impl Workflow for Flags {
    type Step = init::Step;
    const PHASES: &'static [Phase<init::Step>] = init::PHASES;
}

impl Run for Init {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        let flags = self.flags;
        let mut input = invocation.load_config(flags.config.as_deref(), &[])?;
        input.set("node-name", Kind::Init, "nodeRegistration.name", flags.node_name);
        input.set("cri-socket", Kind::Init, "nodeRegistration.criSocket", flags.cri_socket);
        input.set("dry-run", Kind::Init, "dryRun", flags.dry_run.then_some(true));
        flags.settings.lay_over(&mut input);
        let options = Options {
            program: invocation.program(),
            as_kubeadm: invocation.as_kubeadm,
            ignored: flags.ignore_preflight_errors,
            upload_certs: flags.upload_certs,
            expects_peers: false,
            hide_token: flags.skip_token_print,
            hide_certificate_key: flags.skip_certificate_key_print,
            kubeconfig: flags.kubeconfig,
            kubeconfig_dir: flags.kubeconfig_dir,
            print_manifest: flags.print_manifest,
        };
        invocation.terminal.catch_interrupts()?;
        init::run(&input, &self.selection, options, invocation.terminal)?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Settings {
    fn lay_over(self, input: &mut Input) {
        let texts = [
            ("kubernetes-version", Kind::Cluster, "kubernetesVersion", self.kubernetes_version),
            ("control-plane-endpoint", Kind::Cluster, "controlPlaneEndpoint", self.control_plane_endpoint),
            ("pod-network-cidr", Kind::Cluster, "networking.podSubnet", self.pod_network_cidr),
            ("service-cidr", Kind::Cluster, "networking.serviceSubnet", self.service_cidr),
            ("service-dns-domain", Kind::Cluster, "networking.dnsDomain", self.service_dns_domain),
            ("image-repository", Kind::Cluster, "imageRepository", self.image_repository),
            ("cert-dir", Kind::Cluster, "certificatesDir", self.cert_dir),
            (
                "apiserver-advertise-address",
                Kind::Init,
                "localAPIEndpoint.advertiseAddress",
                self.apiserver_advertise_address,
            ),
            ("patches", Kind::Init, "patches.directory", self.patches),
            ("certificate-key", Kind::Init, "certificateKey", self.certificate_key),
        ];
        for (flag, kind, path, value) in texts {
            input.set(flag, kind, path, value);
        }
        input.set("apiserver-bind-port", Kind::Init, "localAPIEndpoint.bindPort", self.apiserver_bind_port);
        input.set("apiserver-cert-extra-sans", Kind::Cluster, "apiServer.certSANs", self.apiserver_cert_extra_sans);
        input.set("feature-gates", Kind::Cluster, "featureGates", self.feature_gates);
        if self.token.is_some() || self.token_ttl.is_some() {
            let flag = if self.token.is_some() { "token" } else { "token-ttl" };
            input.set(flag, Kind::Init, "bootstrapTokens", Some(json!([{"token": self.token, "ttl": self.token_ttl}])));
        }
    }
}
