//! Files of the node that come without their cluster: the configs that a flag names, and kubeadm's patches.
//!
//! The rules judge such a file through the config that leads to it, so one is made up that says nothing else.

use kubewright_catalog::{Catalog, Component, NameList, Release, Version};
use kubewright_config::{ApiVersion, Kind, has_placeholder};
use kubewright_finding::{Finding, Span, nearest};
use kubewright_yaml::{Document, Entry, Node, Value, parse_embedded_template};
use serde_json::{Value as Json, json};

use super::{Doubt, Unit, items, marks, text};
use crate::{Command, Origin, certainty};

/// Where the made-up node has the file.
const FOLDER: &str = "/etc/kubernetes/checked/";
const ADMISSION: &str = "AdmissionConfiguration";

/// The start of each file's `apiVersion`, its kind, and the flag that names it.
const CONFIGS: [(&str, &str, Component, &str); 9] = [
    ("audit.k8s.io/", "Policy", Component::ApiServer, "audit-policy-file"),
    ("apiserver.", "EncryptionConfiguration", Component::ApiServer, "encryption-provider-config"),
    ("v1", "EncryptionConfig", Component::ApiServer, "encryption-provider-config"),
    ("apiserver.", ADMISSION, Component::ApiServer, "admission-control-config-file"),
    ("apiserver.", "AuthenticationConfiguration", Component::ApiServer, "authentication-config"),
    ("apiserver.", "AuthorizationConfiguration", Component::ApiServer, "authorization-config"),
    ("apiserver.", "EgressSelectorConfiguration", Component::ApiServer, "egress-selector-config-file"),
    ("apiserver.", "TracingConfiguration", Component::ApiServer, "tracing-config-file"),
    ("kubescheduler.config.k8s.io/", "KubeSchedulerConfiguration", Component::Scheduler, "config"),
];

/// The groups of the admission plugins whose settings may be a file of their own.
const PLUGINS: [(&str, &str); 2] =
    [("pod-security.admission.config.k8s.io/", "PodSecurity"), ("eventratelimit.admission.k8s.io/", "EventRateLimit")];

/// A file of the node.
#[derive(Debug, Clone)]
pub(crate) struct Loose {
    pub(crate) name: String,
    /// A string.
    pub(crate) text: Node,
    pub(crate) purpose: Purpose,
    /// The first document.
    root: Node,
    /// What may change it unseen.
    pub(crate) hidden: Option<&'static str>,
    /// The versions of the clusters that are known to read it.
    pub(crate) versions: Vec<Version>,
}

/// Who reads a [`Loose`] file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Flag(Component, &'static str),
    Plugin(&'static str),
    Patch,
}

impl Purpose {
    /// That of the config which a flag names, if it names one.
    pub(crate) fn of_flag(component: Component, name: &str) -> Option<Self> {
        CONFIGS
            .iter()
            .find(|(.., own, flag)| *own == component && *flag == name)
            .map(|(.., flag)| Self::Flag(component, flag))
    }
}

/// What the config in `root` is for, if a component reads it.
pub(super) fn purpose_of(root: &Node) -> Option<Purpose> {
    let (api_version, kind) = (text(root, "apiVersion"), text(root, "kind"));
    let of_group = || CONFIGS.iter().filter(|(start, ..)| api_version.starts_with(start));
    // A misspelt kind must not make the file another program's. An audit policy may leave it out.
    let meant = match kind {
        "" if api_version.starts_with("audit.") => "Policy",
        _ if api_version.contains('/') => nearest(kind, of_group().map(|(_, known, ..)| *known)).unwrap_or(kind),
        _ => kind,
    };
    let config = of_group().find(|(_, known, ..)| meant == *known);
    let plugin = || PLUGINS.iter().find(|(start, _)| api_version.starts_with(start));
    config.map(|(.., component, flag)| Purpose::Flag(*component, flag)).or_else(|| Some(Purpose::Plugin(plugin()?.1)))
}

/// What a file of this name would patch.
pub(super) fn patch_target(name: &str) -> Option<&'static str> {
    // Nearly every name ends here, without a look at the catalogue.
    let may_be = ["kube", "etcd", "coredns"].iter().any(|start| name.starts_with(start));
    let newest = may_be.then(|| Catalog::current().releases().next_back()).flatten()?;
    newest.patch_targets().find(|target| name.starts_with(target))
}

/// Whether a name is like `etcd+merge.yaml`, which no other program's file has.
pub(super) fn is_typed_patch(name: &str) -> bool {
    name.contains('+') && patch_target(name).is_some()
}

/// Whether `root`, the first document of the file at `path`, is a kubeadm patch. Helm's values and Talos's patches
/// have the same names, but not the shape.
pub(super) fn is_patch(path: &str, root: &Node) -> bool {
    let name = marks::rendered_name(path);
    let Some(target) = patch_target(name) else { return false };
    let is_for_kubelet = target == "kubeletconfiguration";
    let is_on_object =
        |operation: &Node| ["/spec/", "/metadata/"].iter().any(|start| text(operation, "path").starts_with(start));
    match text(root, "kind") {
        _ if is_typed_patch(name) => true,
        "" if is_for_kubelet => root.as_str().is_none(),
        "" => root.get("spec").or(root.get("metadata")).is_some() || root.items().first().is_some_and(is_on_object),
        "Pod" => marks::in_patches_folder(path) && Component::from_name(target).is_some(),
        kind => marks::in_patches_folder(path) && is_for_kubelet && kind == Kind::Kubelet.name(),
    }
}

/// An entry of Cluster API's `files`.
pub(crate) fn declared_file(path: &str, content: Node) -> Node {
    let span = content.span.clone();
    let entry = |key: &str, value| Entry { key: key.to_owned(), key_span: span.clone(), value };
    let path = Node { value: Value::String(path.to_owned()), span: span.clone() };
    Node { value: Value::Map(vec![entry("path", path), entry("content", content)]), span }
}

/// Leaves of a made-up cluster's findings what is about the real file.
pub(crate) fn without_made_up(findings: &mut Vec<Finding>, unit: &Unit) {
    let nowhere = unit.documents.first().map(|document| &document.root.span);
    findings.retain(|finding| Some(&finding.span) != nowhere);
    for finding in findings {
        finding.related.retain(|related| Some(&related.span) != nowhere);
        finding.message = match finding.message.split_once(" leads to, ") {
            Some((_, problem)) => problem.to_owned(),
            None => finding.message.replace(FOLDER, ""),
        };
        let may_apply =
            unit.doubt.hidden.filter(|_| finding.is_error() && finding.rule == kubewright_render::BAD_PATCH);
        may_apply.into_iter().for_each(|hidden| certainty::soften(finding, &format!("unless {hidden} changes that")));
    }
}

impl Loose {
    pub(super) fn new(name: &str, text: Node, purpose: Purpose, root: &Node, doubt: Doubt) -> Self {
        let (name, hidden) = (marks::rendered_name(name).to_owned(), doubt.hidden);
        Self { name, text, purpose, root: root.clone(), hidden, versions: Vec::new() }
    }

    /// The configs and patches in the `files` of a fragment, whose flags may be in the rest.
    pub(crate) fn of_fragment(unit: &Unit) -> Vec<Self> {
        let Origin::ClusterApi(object) = &unit.context.origin else { return Vec::new() };
        let loose = |file: &Node| {
            let (path, content) = (text(file, "path"), crate::subject::plain_content(file)?);
            let root = parse_embedded_template(content).parsed.documents.into_iter().next()?.root;
            let purpose = if is_patch(path, &root) { Purpose::Patch } else { purpose_of(&root)? };
            let loose = Self::new(path, content.clone(), purpose, &root, Doubt::NONE);
            Some(Self { versions: Vec::from_iter(unit.context.version.clone()), ..loose })
        };
        object.files().iter().filter(|_| unit.doubt.is_fragment).filter_map(loose).collect()
    }

    pub(crate) fn root(&self) -> &Node {
        &self.root
    }

    /// A made-up cluster that reads the file, for each version.
    pub(crate) fn units(&self) -> Vec<Unit> {
        let mut versions: Vec<_> = self.versions.iter().cloned().map(Some).collect();
        versions.sort_by_key(|version| version.as_ref().map(Version::minor));
        versions.dedup_by_key(|version| version.as_ref().map(Version::minor));
        versions.resize(versions.len().max(1), None);
        versions.into_iter().map(|version| self.unit(version)).collect()
    }

    fn unit(&self, version: Option<Version>) -> Unit {
        // The rules place a config's faults in that file only if its flag stands there too.
        let nowhere =
            if self.purpose == Purpose::Patch { Span::unwritten("") } else { self.text.span.source().span(0..0) };
        let path = format!("{FOLDER}{}", if self.purpose == Purpose::Patch { &self.name } else { "config.yaml" });
        let mut unit = Unit { is_made_up: true, ..Unit::default() };
        (unit.context.commands, unit.context.version) = (vec![Command::Init], version);
        unit.context.files.push(declared_file(&path, self.text.clone()));
        let (cluster, init) = match self.purpose {
            Purpose::Patch => (json!({}), json!({"patches": {"directory": FOLDER}})),
            Purpose::Flag(component, flag) => (self.cluster(component, flag, &path), json!({})),
            Purpose::Plugin(name) => {
                let outer = format!("{FOLDER}admission.yaml");
                let plugins = json!([{"name": name, "path": path}]);
                let list = json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": ADMISSION, "plugins": plugins});
                unit.context.files.push(declared_file(&outer, Node::from_json(&list.to_string().into(), &nowhere)));
                (self.cluster(Component::ApiServer, "admission-control-config-file", &outer), json!({}))
            }
        };
        for (kind, mut fields) in [(Kind::Cluster, cluster), (Kind::Init, init)] {
            (fields["apiVersion"], fields["kind"]) = (ApiVersion::V1Beta4.name().into(), kind.name().into());
            unit.documents.push(Document { root: Node::from_json(&fields, &nowhere), duplicates: Vec::new() });
        }
        let mut readers = Catalog::current().releases().filter(|release| self.is_read_by(*release));
        let (first, last) = (readers.next().map(|release| release.minor()), readers.next_back());
        unit.minors =
            Some(first.unwrap_or(Catalog::OLDEST)..=last.map(|last| last.minor()).or(first).unwrap_or(Catalog::NEWEST));
        unit.doubt(self.hidden.map_or(Doubt::NONE, Doubt::unless));
        if self.purpose == Purpose::Patch && self.depends_on_its_target() {
            unit.doubt(Doubt::unless("the cluster's config or another patch"));
        }
        unit
    }

    /// Whether `release` could be meant to read the file.
    fn is_read_by(&self, release: Release) -> bool {
        let (api_version, kind) = (text(&self.root, "apiVersion"), text(&self.root, "kind"));
        let has_schema = |release: Release| release.schema(api_version, kind).is_some();
        match self.purpose {
            // Older Pods are rendered only roughly.
            Purpose::Patch => {
                release.minor().0 >= 30
                    && release.is_measured()
                    && release.patch_targets().any(|known| self.name.starts_with(known))
            }
            Purpose::Flag(component, flag) if release.flag(component, flag).is_none() => false,
            Purpose::Plugin(name) if release.name(NameList::AdmissionPlugins, name).is_none() => false,
            _ => has_schema(release) || !Catalog::current().releases().any(has_schema),
        }
    }

    /// Whether it is a well-formed JSON patch, whose paths may lead to what only the real Pod has.
    fn depends_on_its_target(&self) -> bool {
        let is_sound = |operation: &Node| {
            let is_known = ["add", "remove", "replace", "move", "copy", "test"].contains(&text(operation, "op"));
            is_known && text(operation, "path").starts_with('/')
        };
        self.name.contains("+json") && !self.root.items().is_empty() && self.root.items().iter().all(is_sound)
    }

    /// A ClusterConfiguration whose `flag` names `path`, with whatever else the file may count on.
    fn cluster(&self, component: Component, flag: &str, path: &str) -> Json {
        let mut flags = vec![(flag, path.to_owned()), ("feature-gates", "${ANY}".to_owned())];
        let plugins = items(&self.root, "plugins").iter().map(|plugin| text(plugin, "name"));
        let mut plugins: Vec<_> = plugins.filter(|name| !has_placeholder(name)).collect();
        if let Purpose::Plugin(name) = self.purpose {
            plugins.push(name);
        }
        flags.extend((!plugins.is_empty()).then(|| ("enable-admission-plugins", plugins.join(","))));
        // A scheduler that runs in a Pod of the cluster needs no kubeconfig.
        flags.extend((component == Component::Scheduler).then(|| ("master", "https://localhost".to_owned())));
        let flags: Json = flags.into_iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let volumes = json!([{"name": "checked", "hostPath": FOLDER, "mountPath": FOLDER}]);
        let section = if component == Component::Scheduler { "scheduler" } else { "apiServer" };
        json!({section: {"extraArgs": flags, "extraVolumes": volumes}})
    }
}
