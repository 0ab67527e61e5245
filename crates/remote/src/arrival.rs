//! A bare machine becomes a node: it is examined, prepared, and then starts or joins the cluster.

use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kubewright_agent::disk::ThisDisk;
use kubewright_agent::input::{Input, supported_release};
use kubewright_agent::node::preflight::Preflight;
use kubewright_agent::{access, apply};
use kubewright_bootstrap::{init, join};
use kubewright_check::Command;
use kubewright_check::change::{HOST_UNFIT, WRONG_HOST};
use kubewright_config::{BootstrapToken, Documents, FileDiscovery, InitConfiguration, Kind};
use kubewright_finding::Source;
use kubewright_host::kube::Api;
use kubewright_host::{disk, system};
use kubewright_model::files::Content;
use kubewright_model::incoming::Incoming;
use kubewright_model::journal::{Action, Change, FileChange};
use kubewright_model::phase::Selection;
use kubewright_model::places::RETIRED;
use kubewright_model::retired::Retired;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_pki::{Credentials, Kubeconfig, Material};
use kubewright_planner::cluster::{Arrival, HostState, Invitation, Refusal};
use kubewright_planner::host::versioned;
use kubewright_planner::rehearsal::Rehearsal;
use kubewright_planner::rules;
use kubewright_render::{HostFacts, NodeSettings, POD_COMPONENTS, Renderer, UnknownDisk, paths};

use crate::setup::{self, Needs};
use crate::survey;

/// In memory alone, for it holds the token.
const DISCOVERY_FILE: &str = "/run/kubewright-discovery.conf";
const KUBELET_PORT: u16 = 10250;
/// `init` must make a token, and nobody is told this one.
const UNUSED_TOKEN_LIFE: i64 = 60;

/// Fails where `init` or `join` would, as far as that can be told before the host has its programs.
pub(crate) fn examine(arrival: &Arrival, reporter: &dyn Reporter) -> Result<Vec<String>> {
    let (settings, terms) = (settings(arrival), &arrival.task.terms);
    let (release, mut incoming) = (supported_release(&arrival.version, reporter)?, incoming(arrival)?);
    let sent =
        incoming.files.iter().chain(incoming.records.iter().filter(|it| !it.path.starts_with("/var/lib/kubewright")));
    let mut lines: Vec<_> =
        sent.map(|file| format!("write {}", file.path)).chain(incoming.notes.iter().cloned()).collect();
    let reading = arrival.task.read(release);
    let mut documents = Documents { upgrade: None, reset: None, ..reading.documents };
    let needs = needs(arrival, &documents);
    lines.extend(setup::lacks(arrival, &needs));

    // A lent file is there, and its text is not known.
    let lent = arrival
        .lent
        .iter()
        .flatten()
        .filter(|path| !disk::exists(path) && arrival.spec.files.iter().all(|it| it.path != **path));
    incoming.files.extend(lent.map(|path| FileChange::new(path, 0o600, None, Some(Content(vec![0xff])))));
    let disk = incoming.over(Arc::new(ThisDisk), SystemTime::now());
    let is_control_plane = arrival.spec.host.is_control_plane();
    if arrival.is_first {
        documents.init = Some(arrival.spec.doc(Kind::Init, settings.clone(), release));
        rules::enforce(
            &*disk,
            &documents,
            reading.findings,
            Command::Init,
            &arrival.version,
            terms.policy(),
            reporter,
        )?;
        require_no_cluster_at_endpoint(&documents)?;
    } else if is_control_plane && documents.cluster.is_some() && arrival.lent.is_some() {
        documents.init = Some(arrival.spec.doc(Kind::Init, settings.clone(), release));
        // The cluster has told its warnings already.
        rules::enforce(
            &*disk,
            &documents,
            Vec::new(),
            Command::Init,
            &arrival.version,
            terms.policy(),
            &kubewright_model::Silent,
        )?;
    }
    if system::swap_is_on() && needs.fails_on_swap {
        let message = "swap is on, and the kubelet would not start: switch it off, or set `failSwapOn: false`";
        Refusal::require_none(&[Refusal::new(&HOST_UNFIT, message)])?;
    }
    let mut preflight = Preflight::new(&terms.ignored, reporter).resuming(survey::facts()?.state != HostState::Bare);
    preflight.kernel().port_free(KUBELET_PORT);
    for component in POD_COMPONENTS {
        preflight.file_absent(&paths::manifest(component.name()));
    }
    if let Some(etcd) = documents.cluster.as_ref().and_then(|it| it.etcd.local.as_ref()).filter(|_| is_control_plane) {
        preflight.folder_empty(&etcd.data_dir);
    }
    preflight.finish().map(|()| lines)
}

/// An Inventory that lists only new hosts must not start a second cluster behind a running one's address.
fn require_no_cluster_at_endpoint(documents: &Documents) -> Result<()> {
    let endpoint = documents.cluster.as_ref().map(|it| it.control_plane_endpoint.as_str()).unwrap_or_default();
    let Some((host, port)) = kubewright_config::net::parse_endpoint(endpoint).filter(|_| !init::is_unfinished()) else {
        return Ok(());
    };
    let server = format!(
        "https://{}",
        kubewright_config::net::join_host_port(host, port.unwrap_or(kubewright_config::DEFAULT_API_PORT))
    );
    let answer = Api::unverified(&server).and_then(|api| api.without_retries(Duration::from_secs(3)).version());
    if answer.is_ok() || answer.is_err_and(|error| error.is_unauthorized() || error.is_forbidden()) {
        let message =
            format!("a cluster already answers at {server}, and none of its control planes is in the Inventory");
        return Err(Error::new(Refusal::new(&WRONG_HOST, message).to_string()));
    }
    Ok(())
}

/// Its files come first, since one may be the config of the runtime that is about to be installed.
pub(crate) fn prepare(arrival: &Arrival, reporter: &dyn Reporter) -> Result<()> {
    let _lock = apply::lock()?;
    let Incoming { files, records, .. } = incoming(arrival)?;
    write(files.into_iter().chain(records), reporter)?;
    let documents = arrival.task.read(supported_release(&arrival.version, &kubewright_model::Silent)?).documents;
    setup::prepare(arrival, &needs(arrival, &documents), reporter)
}

pub(crate) fn init(arrival: &Arrival, reporter: &dyn Reporter) -> Result<()> {
    let mut settings = settings(arrival);
    if settings.bootstrap_tokens.is_empty() {
        let ttl = Some(kubewright_config::Duration::from_secs(UNUSED_TOKEN_LIFE));
        settings.bootstrap_tokens.push(BootstrapToken { ttl, ..BootstrapToken::default() });
    }
    let mut input = Input::parse(&Source::new(&arrival.task.file, &arrival.task.text));
    input.add(own_document(arrival, Kind::Init, &settings)?);
    let options = init::Options {
        program: "kubewright",
        as_kubeadm: false,
        ignored: arrival.task.terms.ignored.clone(),
        upload_certs: false,
        expects_peers: arrival.has_peers,
        hide_token: true,
        hide_certificate_key: true,
        kubeconfig: None,
        kubeconfig_dir: None,
        print_manifest: false,
    };
    init::run(&input, &Selection::default(), options, reporter)
}

pub(crate) fn join(arrival: &Arrival, invitation: &Invitation, reporter: &dyn Reporter) -> Result<()> {
    let retired =
        invitation.files.iter().find(|file| file.path == RETIRED).map(|it| Retired::parse(&it.content)).transpose()?;
    let is_lacking =
        |path: &str| disk::read(path).map_or(true, |own| retired.as_ref().is_some_and(|it| it.has_file(&own)));
    let lacking = invitation.files.iter().filter(|file| is_lacking(&file.path));
    let lent = lacking.map(|it| {
        FileChange::new(
            &it.path,
            it.mode.unwrap_or(0o600),
            disk::read(&it.path).ok().map(Content),
            Some(it.content.clone()),
        )
    });
    apply::lock().and_then(|_lock| write(lent, reporter))?;
    let mut config = arrival.spec.as_join(settings(arrival));
    config.discovery.file = Some(FileDiscovery { kube_config_path: DISCOVERY_FILE.to_owned() });
    config.control_plane.iter_mut().for_each(|own| own.certificate_key = invitation.certificate_key.clone());
    let detour = access::detour().filter(|_| config.control_plane.is_some()).map(str::to_owned);
    let (authority, token) =
        (Material::Embedded(invitation.authority.clone().into()), invitation.token.expose().to_owned());
    let server = detour.as_ref().unwrap_or(&invitation.server);
    let discovery =
        Kubeconfig::new("kubernetes", server, authority, "tls-bootstrap-token-user", Credentials::Token(token));
    disk::write(DISCOVERY_FILE, discovery.to_yaml().context("cannot write the discovery file")?, 0o600)?;
    let options =
        join::Options { as_kubeadm: false, ignored: arrival.task.terms.ignored.clone(), winner: None, detour };
    let joined = join::run(&own_document(arrival, Kind::Join, &config)?, &Selection::default(), options, reporter);
    joined.and(disk::remove(DISCOVERY_FILE).map(drop).map_err(Error::from))
}

fn own_document(arrival: &Arrival, kind: Kind, value: &impl serde::Serialize) -> Result<Input> {
    let document = versioned(kind, value, supported_release(&arrival.version, &kubewright_model::Silent)?);
    Ok(Input::parse(&Source::new(
        arrival.spec.origin(),
        kubewright_yaml::to_yaml(&document).context("cannot write its settings")?,
    )))
}

/// Its address counts only if this machine has it: behind a NAT, or by an alias of ssh's, it may not.
fn settings(arrival: &Arrival) -> InitConfiguration {
    let resolved = (arrival.spec.host.address.as_str(), 0).to_socket_addrs().into_iter().flatten().map(|it| it.ip());
    let own = system::addresses().unwrap_or_default();
    let address: Option<IpAddr> = resolved.into_iter().find(|address| own.contains(address));
    arrival.spec.of_newcomer(address, system::default_address(false).ok().flatten())
}

fn incoming(arrival: &Arrival) -> Result<Incoming> {
    arrival.spec.incoming(&ThisDisk, &arrival.spec.default_patches_folder(), false)
}

/// Through the journal, but as no change that `rollback` could take from under the node that it is about to be.
fn write(files: impl Iterator<Item = FileChange>, reporter: &dyn Reporter) -> Result<()> {
    let change = Change { only_records: true, ..Change::new("prepare", files.map(Action::File), &[]) };
    apply::execute(change, &Documents::default(), Rehearsal::Never, reporter)
}

fn needs(arrival: &Arrival, documents: &Documents) -> Needs {
    let node =
        Renderer::new(documents, NodeSettings::of(documents), &arrival.version, HostFacts::default(), &UnknownDisk);
    let (kubelet, networking) = (node.kubelet_config(), &node.cluster.networking);
    Needs {
        has_ipv6: [&networking.pod_subnet, &networking.service_subnet].iter().any(|subnets| subnets.contains(':')),
        has_systemd_cgroups: kubelet["cgroupDriver"] == "systemd",
        fails_on_swap: documents.cluster.is_some() && kubelet["failSwapOn"] != false,
        pause_image: node.pause_image(),
    }
}
