//! Which kind of document a part of a half-typed text is, and which release it is for.

use kubewright_catalog::ImageName;
use kubewright_catalog::{Catalog, Minor, Release};
use kubewright_config::{ApiVersion, FLAG_FIELDS, Kind, WantedVersion};

use crate::outline::{Outline, Part, Role};
use crate::vocabulary::Header;

/// The header of `object`, if it is one of the vocabulary's. Without an `apiVersion`, that of `release` is meant.
pub(crate) fn header(object: Part<'_>, release: Option<Release>) -> Option<Header> {
    let (api_version, kind) = (object.value("apiVersion"), object.value("kind"));
    Header::find(api_version, kind).or_else(|| {
        let is_unfinished = ["kubeadm.k8s.io/", "kubelet.config.k8s.io/", "kubeproxy.config.k8s.io/"]
            .iter()
            .any(|group| api_version.starts_with(group) || group.starts_with(api_version));
        let kind =
            Kind::from_name(kind).filter(|_| is_unfinished || kubewright_config::has_placeholder(api_version))?;
        let has_list = |path: &&str| object.get(path).is_some_and(|key| key.children().any(|p| p.role() == Role::Item));
        let api = match release {
            None if !is_patch_of_kind(object) || FLAG_FIELDS.iter().any(has_list) => ApiVersion::V1Beta4,
            None => ApiVersion::V1Beta3,
            Some(release) if is_patch_of_kind(object) => {
                if release.minor() < Minor(36) {
                    ApiVersion::V1Beta3
                } else {
                    ApiVersion::V1Beta4
                }
            }
            Some(release) => kubewright_config::stored_api(release),
        };
        Header::find(kind.api_version(api), kind.name())
    })
}

pub(crate) fn is_patch_of_kind(object: Part<'_>) -> bool {
    object.outwards().nth(2).is_some_and(|key| key.is_key("kubeadmConfigPatches"))
}

/// The documents of a text that the vocabulary knows, at any depth.
pub(crate) fn known_objects<'o>(outline: &'o Outline<'_>) -> impl Iterator<Item = Part<'o>> {
    outline.parts().filter(|part| part.is_object() && header(*part, None).is_some())
}

/// The release that the text, or else its project, names for `object`.
pub(crate) fn named_release(object: Part<'_>, of_project: Option<Minor>) -> Option<Release> {
    let own = || object.outwards().find_map(own_version);
    let of_file = || match object.outwards().filter(|part| part.is_object()).find(|part| is_of_cluster_api(*part)) {
        Some(holder) => of_cluster_api(holder),
        None => of_kubeadm_cluster(object),
    };
    Some(Catalog::current().release(own().or_else(of_file).or(of_project)?))
}

/// Where no release is named, the one by which `check` judges: the newest measured that reads the document.
pub(crate) fn likeliest_release(header: Option<Header>) -> Release {
    let readers = Catalog::current().releases().filter(|release| header.is_none_or(|known| known.is_read_by(*release)));
    let likeliest = readers.max_by_key(|release| (release.is_measured(), release.minor()));
    likeliest.unwrap_or_else(|| Catalog::current().release(Catalog::NEWEST))
}

/// The version that an object, or one of kind's nodes, names itself.
fn own_version(part: Part<'_>) -> Option<Minor> {
    let at = |paths: &[&str]| paths.iter().find_map(|path| minor(part.value(path)));
    let of_image = |node: Part<'_>| Some(ImageName::split(node.value("image")).kind_version()?.minor());
    match part.role() {
        Role::Item if !part.is_object() => of_image(part),
        _ if is_of_cluster_api(part) => at(&["spec.version", "spec.topology.version", "spec.template.spec.version"]),
        _ if part.value("apiVersion").starts_with("kind.") => part.get("nodes")?.children().find_map(of_image),
        _ => at(&["kubernetesVersion", "apply.kubernetesVersion"]).filter(|_| kubeadm_kind(part).is_some()),
    }
}

fn is_of_cluster_api(object: Part<'_>) -> bool {
    object.value("apiVersion").contains("cluster.x-k8s.io/")
}

fn kubeadm_kind(object: Part<'_>) -> Option<Kind> {
    Kind::from_name(object.value("kind"))
}

/// The version of the machines that use `object`, or else the first that an object of Cluster API names.
fn of_cluster_api(object: Part<'_>) -> Option<Minor> {
    let others = || object.outline().parts().filter(|part| part.is_object() && is_of_cluster_api(*part));
    let name = object.value("metadata.name");
    let uses_it = |other: &Part<'_>| {
        let references = ["spec.template.spec.bootstrap.configRef.name", "spec.bootstrap.configRef.name"];
        references.iter().any(|path| other.value(path) == name)
    };
    others().filter(uses_it).chain(others()).find_map(own_version)
}

/// A second document of some kind starts another cluster, which has the version of the one before unless it names one.
fn of_kubeadm_cluster(object: Part<'_>) -> Option<Minor> {
    let (mut kinds, mut version, mut is_reached) = (Vec::new(), None, false);
    for other in object.outline().parts().filter(|part| part.is_object()) {
        let kind = kubeadm_kind(other);
        if kind.is_some() && kinds.contains(&kind) {
            if is_reached {
                break;
            }
            kinds.clear();
        }
        kinds.extend(kind.map(Some));
        is_reached |= other == object;
        version = own_version(other).or(version);
    }
    version
}

fn minor(text: &str) -> Option<Minor> {
    text.parse::<WantedVersion>().ok()?.minor()
}
