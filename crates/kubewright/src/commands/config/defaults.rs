//! `config print`: the defaults, with kubeadm's stand-ins for what has none.

use anyhow::Result;
use kubewright_agent::input::Input;
use kubewright_catalog::{Catalog, Release, Version};
use kubewright_config::{
    ApiVersion, BootstrapTokenDiscovery, Documents, InitConfiguration, JoinConfiguration, Kind, NodeRegistration,
    ResetConfiguration, UpgradeConfiguration, stored_api, to_versioned,
};
use kubewright_host::{cri, system};
use kubewright_model::Reporter;
use serde_json::Value;

use crate::commands::documents;

const TOKEN: &str = "abcdef.0123456789abcdef";

#[derive(clap::Subcommand)]
pub enum Print {
    /// The defaults of `init`
    #[command(name = "init-defaults")]
    Init {
        /// Also print these documents
        #[arg(long, value_name = "LIST", value_delimiter = ',')]
        component_configs: Vec<Component>,
    },
    /// The defaults of `join`
    #[command(name = "join-defaults")]
    Join,
    /// The defaults of `reset`
    #[command(name = "reset-defaults")]
    Reset,
    /// The defaults of `upgrade`
    #[command(name = "upgrade-defaults")]
    Upgrade,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Component {
    #[value(name = "KubeletConfiguration")]
    Kubelet,
    #[value(name = "KubeProxyConfiguration")]
    KubeProxy,
}

impl Print {
    pub fn run(self, reporter: &dyn Reporter) -> Result<()> {
        let version = Input::default().version(reporter)?;
        let release = Catalog::current().release(version.minor());
        let documents = match self {
            Self::Init { component_configs } => init(&version, release, &component_configs),
            Self::Join => vec![to_versioned(Kind::Join, &join(), stored_api(release), release)],
            Self::Reset => {
                let reset = ResetConfiguration { cri_socket: cri::KNOWN_SOCKETS[0].to_owned(), ..Default::default() };
                vec![to_versioned(Kind::Reset, &reset, ApiVersion::V1Beta4, release)]
            }
            Self::Upgrade => {
                let mut upgrade = UpgradeConfiguration::default();
                super::migrate::spell_out_upgrade(&mut upgrade);
                vec![to_versioned(Kind::Upgrade, &upgrade, ApiVersion::V1Beta4, release)]
            }
        };
        reporter.output(&super::to_file(&documents)?);
        Ok(())
    }
}

fn registration(name: String) -> NodeRegistration {
    let cri_socket = cri::KNOWN_SOCKETS[0].to_owned();
    NodeRegistration { name, cri_socket, image_pull_serial: Some(true), ..Default::default() }
}

fn init(version: &Version, release: Release, components: &[Component]) -> Vec<Value> {
    let mut init = InitConfiguration { node_registration: registration("node".to_owned()), ..Default::default() };
    init.local_api_endpoint.advertise_address = "1.2.3.4".to_owned();
    init.bootstrap_tokens.iter_mut().for_each(|entry| entry.token = TOKEN.to_owned().into());
    let renderer = documents::renderer(&Documents::default(), version);
    let mut cluster = renderer.cluster.value.clone();
    cluster.kubernetes_version = format!("{}.0", version.minor());
    cluster.etcd.local.get_or_insert_default();
    let api = stored_api(release);
    let own = [to_versioned(Kind::Init, &init, api, release), to_versioned(Kind::Cluster, &cluster, api, release)];
    let components = components.iter().map(|component| match component {
        Component::Kubelet => renderer.kubelet_config(),
        Component::KubeProxy => renderer.kube_proxy_config(),
    });
    own.into_iter().chain(components).collect()
}

fn join() -> JoinConfiguration {
    let mut join = JoinConfiguration { node_registration: registration(system::hostname()), ..Default::default() };
    join.discovery.tls_bootstrap_token = TOKEN.to_owned().into();
    join.discovery.bootstrap_token = Some(BootstrapTokenDiscovery {
        token: TOKEN.to_owned().into(),
        api_server_endpoint: "kube-apiserver:6443".to_owned(),
        ca_cert_hashes: Vec::new(),
        unsafe_skip_ca_verification: true,
    });
    join
}
