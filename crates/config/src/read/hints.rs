//! What an unknown key was probably meant to be.

use kubewright_catalog::{Catalog, Release, Schema, Shape};
use kubewright_finding::nearest;
use kubewright_yaml::Path;

use super::header::{Header, schema_near};
use crate::Kind;

/// Settings that another version of the API, or a common belief, puts under another name.
const MOVED: [(&str, &str); 17] = [
    ("apiServerCertSANs", "it is `apiServer.certSANs`"),
    ("apiServerExtraArgs", "it is `apiServer.extraArgs`"),
    ("apiServerExtraVolumes", "it is `apiServer.extraVolumes`"),
    ("controllerManagerExtraArgs", "it is `controllerManager.extraArgs`"),
    ("controllerManagerExtraVolumes", "it is `controllerManager.extraVolumes`"),
    ("schedulerExtraArgs", "it is `scheduler.extraArgs`"),
    ("schedulerExtraVolumes", "it is `scheduler.extraVolumes`"),
    ("api", "it is `localAPIEndpoint` of InitConfiguration"),
    ("apiEndpoint", "it is `localAPIEndpoint`"),
    ("nodeName", "it is `nodeRegistration.name`"),
    ("apiServer.timeoutForControlPlane", "it is `timeouts.controlPlaneComponentHealthCheck` of InitConfiguration"),
    ("discovery.timeout", "it is `timeouts.discovery`"),
    ("dns.type", "remove it: CoreDNS is the only choice"),
    ("useHyperKubeImage", "remove it: there is no hyperkube image any more"),
    ("networking.podNetworkCidr", "it is `networking.podSubnet`"),
    ("networking.serviceCidr", "it is `networking.serviceSubnet`"),
    ("etcd.local.extraVolumes", "kubeadm has no volumes for etcd: add them with a patch whose target is `etcd`"),
];

/// How many levels of a schema are searched for a misplaced key.
const SEARCH_DEPTH: usize = 3;

pub(super) struct Hint {
    pub help: String,
    /// The key is a mistake at any release.
    pub certain: bool,
}

pub(super) fn find(key: &str, parent: &Path, schema: Schema, header: Header, release: Release) -> Option<Hint> {
    let siblings = || schema.fields().map(|field| field.name);
    let path = parent.key(key).to_string();
    let miscased =
        || siblings().find(|name| name.eq_ignore_ascii_case(key)).map(|name| format!("write `{name}`: case matters"));
    let moved = || MOVED.iter().find(|(old, _)| old.eq_ignore_ascii_case(&path)).map(|(_, help)| (*help).to_owned());
    if let Some(help) = miscased().or_else(moved) {
        return Some(Hint { help, certain: true });
    }
    let misspelt = || nearest(key, siblings()).map(|name| format!("did you mean `{name}`?"));
    let too_shallow =
        || place_of(key, schema).map(|place| format!("it belongs at `{}`: indent it", join(parent, &place)));
    let misplaced =
        || place_of(key, header.schema).map(|place| format!("it belongs at `{place}`: check its indentation"));
    let help = other_release(parent, key, header, release)
        .or_else(misspelt)
        .or_else(too_shallow)
        .or_else(misplaced)
        .or_else(|| other_kind(key, header, release))?;
    Some(Hint { help, certain: false })
}

fn join(parent: &Path, rest: &str) -> String {
    if parent.is_root() { rest.to_owned() } else { format!("{parent}.{rest}") }
}

/// The shallowest path to a field called `key`.
fn place_of(key: &str, schema: Schema) -> Option<String> {
    let mut level = vec![(Path::default(), schema)];
    for _ in 0..SEARCH_DEPTH {
        if let Some((path, _)) = level.iter().find(|(_, schema)| schema.field(key).is_some()) {
            return Some(path.key(key).to_string());
        }
        let structs = |(path, schema): &(Path, Schema)| {
            let fields = schema.fields().filter(|field| matches!(field.schema.shape(), Shape::Struct));
            fields.map(|field| (path.key(field.name), field.schema)).collect::<Vec<_>>()
        };
        level = level.iter().flat_map(structs).collect();
    }
    None
}

fn other_kind(key: &str, header: Header, release: Release) -> Option<String> {
    Kind::ALL.into_iter().filter(|kind| *kind != header.kind).find_map(|kind| {
        let place = place_of(key, schema_near(release, kind.api_version(header.api), kind.name())?)?;
        Some(format!("it belongs at `{place}` of {kind}"))
    })
}

fn other_release(parent: &Path, key: &str, header: Header, release: Release) -> Option<String> {
    let path = parent.key(key).to_string();
    let has_field = |other: &Release, api_version: &str| {
        let root = other.schema(api_version, header.kind.name());
        path.split('.').fold(root, |schema, name| Some(schema?.field(name)?.schema)).is_some()
    };
    let own = header.kind.api_version(header.api);
    let having: Vec<_> =
        Catalog::current().releases().filter(|other| has_field(other, own)).map(|other| other.minor()).collect();
    match (having.first(), having.last()) {
        (Some(first), _) if *first > release.minor() => Some(format!("it was added in {first}")),
        (_, Some(last)) => Some(format!("{last} was the last release to read it")),
        _ => {
            let newest = header.kind.api_version(crate::ApiVersion::V1Beta4);
            has_field(&Catalog::current().releases().next_back()?, newest)
                .then(|| format!("it needs apiVersion {newest}"))
        }
    }
}
