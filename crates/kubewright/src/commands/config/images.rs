//! `config images list|pull`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use kubewright_agent::node::identity;
use kubewright_agent::node::images::Pull;
use kubewright_config::{Kind, NodeRegistration};
use kubewright_host::cri::Runtime;
use kubewright_model::Reporter;
use kubewright_render::NodeSettings;
use serde::Serialize;

use crate::cli::Invocation;
use crate::commands::documents;
use crate::output::{Format, OUTPUT_API};

const PHASE: &str = "config/images";

#[derive(clap::Subcommand)]
pub enum Images {
    /// Print the images' names
    List {
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        format: Format,
    },
    /// Pull those that the container runtime lacks
    Pull {
        #[command(flatten)]
        settings: Settings,
        /// The container runtime's socket [default: the one that is found]
        #[arg(long, value_name = "URL")]
        cri_socket: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Settings {
    /// A kubeadm configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The release [default: the installed kubelet's]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<String>,
    /// Where images come from [default: registry.k8s.io]
    #[arg(long, value_name = "PREFIX")]
    image_repository: Option<String>,
    /// kubeadm's own feature gates, as NAME=true,NAME=false
    #[arg(long, value_name = "LIST", value_parser = crate::cli::feature_gates)]
    feature_gates: Option<BTreeMap<String, bool>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct List {
    kind: &'static str,
    api_version: &'static str,
    images: Vec<String>,
}

impl Images {
    pub fn run(self, kubeconfig: Option<&Path>, invocation: &Invocation<'_>) -> Result<()> {
        match self {
            Self::List { settings, format } => {
                let (_, images) = settings.images(kubeconfig, None, invocation)?;
                let list = List { kind: "Images", api_version: OUTPUT_API, images };
                invocation.terminal.output(&format.render(&list, || list.images.join("\n") + "\n")?);
                Ok(())
            }
            Self::Pull { settings, cri_socket } => {
                let (node, images) = settings.images(kubeconfig, cri_socket, invocation)?;
                pull(node, images, invocation.terminal)
            }
        }
    }
}

impl Settings {
    /// The node as the config describes it, and the images.
    fn images(
        self,
        kubeconfig: Option<&Path>,
        cri_socket: Option<String>,
        invocation: &Invocation<'_>,
    ) -> Result<(NodeRegistration, Vec<String>)> {
        ensure!(kubeconfig.is_none() || self.config.is_none(), "give --config or --kubeconfig, not both");
        let allowed: Vec<&str> =
            Format::FLAGS.into_iter().chain(["kubernetes-version", "image-repository", "feature-gates"]).collect();
        let mut input = match kubeconfig {
            Some(kubeconfig) => documents::from_cluster(kubeconfig)?,
            None => invocation.load_config(self.config.as_deref(), &allowed)?,
        };
        input.set("kubernetes-version", Kind::Cluster, "kubernetesVersion", self.kubernetes_version);
        input.set("image-repository", Kind::Cluster, "imageRepository", self.image_repository);
        input.set("feature-gates", Kind::Cluster, "featureGates", self.feature_gates);
        input.set("cri-socket", Kind::Init, "nodeRegistration.criSocket", cri_socket);
        let documents = documents::read(&input, invocation.terminal)?;
        let images = documents::renderer(&documents, &input.version(invocation.terminal)?).images();
        Ok((NodeSettings::of(&documents).registration, images))
    }
}

fn pull(mut node: NodeRegistration, images: Vec<String>, reporter: &dyn Reporter) -> Result<()> {
    identity::settle_registration(&mut node)?;
    let runtime = Runtime::new(&node.cri_socket)?;
    let mut wanted = Vec::new();
    // `Never` is for `init`: whoever sets it pulls ahead, with this command.
    for image in images {
        if node.image_pull_policy != "Always" && runtime.has_image(&image)? {
            reporter.step(PHASE, &format!("Pulled {image} earlier"));
        } else {
            wanted.push(image);
        }
    }
    let pull = Pull { policy: "Always", serial: node.image_pull_serial, phase: PHASE };
    let failures = pull.images(&runtime, &wanted, reporter)?;
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
