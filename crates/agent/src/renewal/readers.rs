//! The static Pods that read renewed files, and whether they use them.

use std::time::Duration;

use kubewright_catalog::Component;
use kubewright_config::net::join_host_port;
use kubewright_host::cri::{Container, Runtime};
use kubewright_host::{disk, http};
use kubewright_model::journal::FileChange;
use kubewright_model::node::endpoint_of;
use kubewright_model::{Context, Result};
use kubewright_pki::Certificate;
use kubewright_render::{POD_COMPONENTS, PodView, paths};
use serde_json::Value;

use crate::disk::ThisDisk;
use crate::local;
use crate::node::static_pod::{is_newer, running_container};
use crate::node::watch::Probe;

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(3);

/// The static Pods of this node whose flags name a renewed file.
pub(super) struct Readers {
    pub node: String,
    pub runtime: Runtime,
    pub pods: Vec<Reader>,
}

/// One such Pod.
pub(super) struct Reader {
    pub component: Component,
    pod: Value,
    /// The renewed files, by the flag that names each.
    files: Vec<(String, String)>,
}

impl Reader {
    /// Every one. A folder of copies, as `--cert-dir` may name, has none.
    pub fn all(renewed: &[FileChange]) -> Result<Vec<Self>> {
        let renewed: Vec<_> = renewed.iter().filter_map(|file| std::fs::canonicalize(&file.path).ok()).collect();
        let is_renewed = |path: &String| std::fs::canonicalize(path).is_ok_and(|real| renewed.contains(&real));
        let mut readers = Vec::new();
        for component in POD_COMPONENTS {
            let pod = local::read_repairable(&paths::manifest(component.name()))?;
            let view = PodView::new(component, &pod);
            let named = view.flags.iter().filter_map(|flag| Some((flag.name.clone(), on_node(&view, &flag.value)?)));
            let files: Vec<_> = named.filter(|(_, path)| is_renewed(path)).collect();
            readers.extend((!files.is_empty()).then_some(Self { component, pod, files }));
        }
        Ok(readers)
    }

    /// etcd reads its certificates at each handshake, so its quorum is never put at risk for them.
    pub fn must_restart(&self) -> bool {
        self.component != Component::Etcd
    }

    /// Asks the component for its health, once.
    pub fn is_healthy(&self) -> bool {
        Probe::of_pod(self.component, &self.pod).is_ok_and(|probe| probe.is_none_or(|probe| probe.ask().is_ok()))
    }

    /// Shakes hands with each port whose certificate was renewed. The error says what is missing.
    fn serves_the_new_certificates(&self) -> Result<(), String> {
        let view = PodView::new(self.component, &self.pod);
        let read = |flag| disk::read(on_node(&view, view.flag(flag)?)?).ok();
        // etcd asks for a client's certificate, and takes that of a peer on both ports.
        let identity = read("peer-cert-file").zip(read("peer-key-file")).map(|(one, other)| [one, other].join(&b'\n'));
        let listening = |flag| view.flag(flag)?.split(',').find(|url| url.starts_with("https:")).map(str::to_owned);
        for (flag, path) in &self.files {
            let url = match (self.component, flag.as_str()) {
                (Component::Etcd, "cert-file") => listening("listen-client-urls"),
                (Component::Etcd, "peer-cert-file") => listening("listen-peer-urls"),
                (Component::ApiServer, "tls-cert-file") => endpoint_of(&self.pod)
                    .map(|own| format!("https://{}", join_host_port(&own.advertise_address, own.bind_port))),
                _ => None,
            };
            let Some(url) = url else { continue };
            let served = http::served_certificate(&format!("{url}/version"), identity.as_deref(), HANDSHAKE_LIMIT);
            let served = Certificate::from_der(served.ok_or(format!("{url} does not answer"))?).ok();
            let wanted = disk::read(path).ok().and_then(|text| Certificate::from_pem(text).ok());
            if served.zip(wanted).is_none_or(|(served, wanted)| served.to_pem() != wanted.to_pem()) {
                return Err(format!("{url} does not serve {path}"));
            }
        }
        Ok(())
    }
}

impl Readers {
    /// Fails if the node or its container runtime cannot be found.
    pub fn on_this_node(pods: Vec<Reader>) -> Result<Self> {
        let (node, runtime) = (local::name()?, local::runtime()?);
        runtime.status().context("the container runtime does not answer")?;
        Ok(Self { node, runtime, pods })
    }

    pub fn container(&self, reader: &Reader) -> Option<Container> {
        running_container(&self.runtime, &self.node, reader.component)
    }

    /// Asks once whether a Pod runs on the renewed files. The error says what is missing.
    pub fn uses_the_new_files(&self, reader: &Reader) -> Result<(), String> {
        let container = self.container(reader).ok_or("it is not running")?;
        if reader.must_restart() && reader.files.iter().any(|(_, path)| is_newer(path, &container)) {
            return Err("it has not restarted".to_owned());
        }
        reader.serves_the_new_certificates()?;
        if reader.is_healthy() { Ok(()) } else { Err("it is not healthy".to_owned()) }
    }
}

fn on_node(view: &PodView, path: &str) -> Option<String> {
    view.look(&ThisDisk, path).host_path().map(str::to_owned)
}
