//! A document's `apiVersion` and `kind`.

use kubewright_catalog::{Catalog, Release, Schema};
use kubewright_finding::{Finding, nearest};
use kubewright_yaml::Node;

use crate::{ApiVersion, Kind, rule};

const GROUPS: [&str; 3] = ["kubeadm.k8s.io", "kubelet.config.k8s.io", "kubeproxy.config.k8s.io"];

/// Kinds of those groups that are files of their own.
const OTHER_KINDS: [&str; 1] = ["CredentialProviderConfig"];

/// How a document is to be read.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub kind: Kind,
    pub api: ApiVersion,
    pub schema: Schema,
}

/// Whether a document is meant for kubeadm, by its group or, if that is missing or misspelt, by its kind.
pub fn is_kubeadm_document(root: &Node) -> bool {
    let (api_version, kind) = (text(root, "apiVersion"), text(root, "kind"));
    if crate::inventory::is_inventory(root) {
        return false;
    }
    let group = api_version.split('/').next().unwrap_or_default();
    let claimed = group.is_empty() || group.starts_with("kubeadm") || nearest(group, GROUPS).is_some();
    (GROUPS.contains(&group) && !OTHER_KINDS.contains(&kind)) || (claimed && Kind::from_name(kind).is_some())
}

/// The schema at `release`, or else at the closest release that has one.
pub fn schema_near(release: Release, api_version: &str, kind: &str) -> Option<Schema> {
    release.schema(api_version, kind).or_else(|| {
        let schemas = Catalog::current().releases().filter_map(|other| Some((other, other.schema(api_version, kind)?)));
        schemas.min_by_key(|(other, _)| other.minor().0.abs_diff(release.minor().0)).map(|(_, schema)| schema)
    })
}

pub(super) fn read(root: &Node, release: Release, findings: &mut Vec<Finding>) -> Option<Header> {
    let (api_version, kind_name) = (text(root, "apiVersion"), text(root, "kind"));
    let error = |key: &str, message: String| {
        let at = root.get(key).or(root.get("kind")).or(root.get("apiVersion")).unwrap_or(root);
        Finding::error(rule::API_VERSION, at.span.clone(), message).label("kubeadm does not read this document")
    };
    let known_api = ApiVersion::from_name(api_version);
    if known_api.is_none()
        && ["kubeadm.k8s.io/v1alpha", "kubeadm.k8s.io/v1beta1"].iter().any(|old| api_version.starts_with(old))
    {
        let finding =
            error("apiVersion", format!("{api_version} is older than v1beta2, so this document was not checked"));
        let mut finding = finding.help("convert it with `kubeadm config migrate`, using each older kubeadm in turn");
        let is_too_old = release.minor() < Catalog::OLDEST;
        if is_too_old {
            finding.message += &format!("; Kubernetes {} is older than any that kubewright knows", release.minor());
        }
        if is_too_old || release.reads_kubeadm_api(api_version) {
            finding.severity = kubewright_finding::Severity::Warning;
            finding.label = None;
        }
        findings.push(finding);
        return None;
    }
    let Some(kind) = Kind::from_name(kind_name) else {
        let names = Kind::ALL.map(Kind::name);
        let help = nearest(kind_name, names)
            .map_or_else(|| format!("the kinds are {}", names.join(", ")), |name| format!("write `kind: {name}`"));
        findings.push(error("kind", format!("kubeadm has no kind `{kind_name}`")).help(help));
        return None;
    };
    let api = known_api.unwrap_or(crate::stored_api(release));
    let schema = schema_near(release, api_version, kind_name).filter(|_| kind.api_version(api) == api_version);
    let Some(schema) = schema else {
        let right = release.api_versions_of(kind_name).pop().unwrap_or(kind.api_version(ApiVersion::V1Beta4));
        let message = format!("there is no {kind} in apiVersion `{api_version}`");
        findings.push(error("apiVersion", message).help(format!("write `apiVersion: {right}`")));
        return None;
    };
    if Catalog::current()
        .managers_of(release.minor())
        .iter()
        .all(|reader| reader.schema(api_version, kind_name).is_none())
    {
        let help = match release.api_versions_of(kind_name).pop() {
            Some(right) => format!("it reads {right}; `config migrate` converts older documents"),
            None => format!("that release has no {kind}; use flags instead"),
        };
        let message = format!("kubeadm {} does not read {kind} in {api_version}", release.minor());
        findings.push(error("apiVersion", message).help(help));
    }
    Some(Header { kind, api, schema })
}

fn text<'a>(root: &'a Node, key: &str) -> &'a str {
    root.get(key).and_then(Node::as_str).unwrap_or_default()
}
