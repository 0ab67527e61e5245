//! The fields of configuration files, from the types that Go keeps for reflection.

use std::collections::BTreeSet;

use kubewright_catalog::Component;
use kubewright_catalog::Component::{ApiServer, ControllerManager, KubeProxy, Kubeadm, Kubelet, Scheduler};
use kubewright_catalog::table::Topic;

use crate::go::{Binary, Kind, Type};
use crate::{Error, Facts};

const API_SERVER_GROUP: &str = "apiserver.config.k8s.io";

/// Who reads the kinds in the version packages under a Go path ending like this, and their API group.
const GROUPS: [(Component, &str, &str); 13] = [
    (ApiServer, "apiserver/pkg/apis/apiserver", API_SERVER_GROUP),
    (ApiServer, "apiserver/pkg/apis/audit", "audit.k8s.io"),
    (ApiServer, "apiserver/pkg/apis/config", API_SERVER_GROUP),
    (ApiServer, "apis/eventratelimit", "eventratelimit.admission.k8s.io"),
    (ApiServer, "apis/podtolerationrestriction", "podtolerationrestriction.admission.k8s.io"),
    (ApiServer, "apis/resourcequota", API_SERVER_GROUP),
    (ApiServer, "apis/webhookadmission", API_SERVER_GROUP),
    (ApiServer, "pod-security-admission/admission/api", "pod-security.admission.config.k8s.io"),
    (ControllerManager, "k8s.io/controller-manager/config", "controllermanager.config.k8s.io"),
    (KubeProxy, "k8s.io/kube-proxy/config", "kubeproxy.config.k8s.io"),
    (Kubeadm, "app/apis/kubeadm", "kubeadm.k8s.io"),
    (Kubelet, "k8s.io/kubelet/config", "kubelet.config.k8s.io"),
    (Scheduler, "k8s.io/kube-scheduler/config", "kubescheduler.config.k8s.io"),
];

/// Kinds in those packages that nobody writes in a file.
const NOT_FILES: [&str; 7] = [
    "Event",
    "EventList",
    "ImagePullIntent",
    "ImagePulledRecord",
    "PolicyList",
    "GenericControllerManagerConfiguration",
    "SerializedNodeConfigSource",
];

/// Deeper than any real type; it ends the walk of a damaged binary.
const DEPTH_LIMIT: usize = 64;

pub fn measure(component: Component, binary: &Binary, facts: &mut Facts) -> Result<(), Error> {
    let mut walk = Walk { facts, seen: BTreeSet::new() };
    for root in binary.structs().ok_or(Error::NotGo { component })? {
        let Some((api_version, kind)) = registration(component, root) else { continue };
        let expression = walk.expression(root, 0).ok_or(Error::NotGo { component })?;
        walk.facts.insert(Topic::Schemas, &api_version, kind, expression);
        walk.facts.insert(Topic::Names, "config-api-version", &api_version, "");
    }
    Ok(())
}

/// The apiVersion and kind under which a struct is read, if it is a document's type.
fn registration(component: Component, root: Type<'_>) -> Option<(String, &str)> {
    let (package, version) = root.package()?.rsplit_once('/')?;
    let (.., group) = GROUPS.iter().find(|(reader, path, _)| *reader == component && package.ends_with(path))?;
    let kind = root.name()?;
    let has_kind = root.fields()?.iter().any(|field| field.name == "TypeMeta");
    if !has_kind || !version.starts_with("v1") || NOT_FILES.contains(&kind) {
        return None;
    }
    let (group, kind) = match (kind, version, package.ends_with("resourcequota")) {
        ("EgressSelectorConfiguration", ..) | ("AdmissionConfiguration", "v1alpha1", _) => ("apiserver.k8s.io", kind),
        ("WebhookAdmission", "v1", _) => (*group, "WebhookAdmissionConfiguration"),
        (_, "v1", true) => (*group, "ResourceQuotaConfiguration"),
        (.., true) => ("resourcequota.admission.k8s.io", kind),
        _ => (*group, kind),
    };
    Some((format!("{group}/{version}"), kind))
}

struct Walk<'a> {
    facts: &'a mut Facts,
    seen: BTreeSet<String>,
}

impl Walk<'_> {
    /// The type as the catalogue writes it. Structs are recorded on the way.
    fn expression(&mut self, ty: Type, depth: usize) -> Option<String> {
        let depth = (depth < DEPTH_LIMIT).then_some(depth + 1)?;
        if let Some(scalar) = self_decoding(ty) {
            return Some(scalar.into());
        }
        Some(match ty.kind()? {
            Kind::Scalar(name) => name.into(),
            Kind::Pointer => format!("*{}", self.expression(ty.element()?, depth)?),
            Kind::Slice if ty.element()?.kind()? == Kind::Scalar("uint8") => "bytes".into(),
            Kind::Slice => format!("[]{}", self.expression(ty.element()?, depth)?),
            Kind::Map => format!("{{}}{}", self.expression(ty.element()?, depth)?),
            Kind::Other => "any".into(),
            Kind::Struct => {
                let scope = format!("{}.{}", short_package(ty.package().unwrap_or_default()), ty.name()?);
                if self.seen.insert(scope.clone()) {
                    self.fields(&scope, ty, depth)?;
                }
                scope
            }
        })
    }

    fn fields(&mut self, scope: &str, ty: Type, depth: usize) -> Option<()> {
        let depth = (depth < DEPTH_LIMIT).then_some(depth + 1)?;
        for field in ty.fields()?.into_iter().filter(|field| field.name.starts_with(char::is_uppercase)) {
            let tag = field.tag.split_once("json:\"").and_then(|(_, rest)| rest.split('"').next());
            let mut options = tag.unwrap_or_default().split(',');
            let name = options.next().unwrap_or_default();
            let target = if field.ty.kind()? == Kind::Pointer { field.ty.element()? } else { field.ty };
            if name.is_empty() && target.kind()? == Kind::Struct && target.name() == Some(field.name) {
                self.fields(scope, target, depth)?;
            } else if name != "-" {
                let mut value = self.expression(field.ty, depth)?;
                value.extend(options.filter(|option| option.starts_with("omit")).flat_map(|option| [" ", option]));
                self.facts.insert(Topic::Schemas, scope, if name.is_empty() { field.name } else { name }, value);
            }
        }
        Some(())
    }
}

/// The scalar that stands for a type with its own `UnmarshalJSON`.
fn self_decoding(ty: Type) -> Option<&'static str> {
    if ty.kind()? == Kind::Pointer {
        return None;
    }
    match (ty.kind()?, ty.name()?) {
        (Kind::Struct, "Duration") => Some("duration"),
        (Kind::Struct, "TimeOrMetaDuration") => Some("duration-or-int"),
        (Kind::Struct, "Time" | "MicroTime") => Some("time"),
        (Kind::Struct, "Quantity" | "QuantityValue") => Some("quantity"),
        (Kind::Struct, "IntOrString") => Some("int-or-string"),
        (Kind::Struct, "BootstrapTokenString") => Some("string"),
        (Kind::Struct, "RawExtension" | "Unknown") => Some("any"),
        _ => ty.has_method("UnmarshalJSON").then_some("any"),
    }
}

/// `kubeadm/v1beta4` for `k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4`.
fn short_package(path: &str) -> String {
    let path = path.rsplit("/vendor/").next().unwrap_or(path);
    let path = path.rsplit("/apis/").next().unwrap_or(path);
    path.split('/').filter(|part| !["k8s.io", "kubernetes", "pkg", "api"].contains(part)).collect::<Vec<_>>().join("/")
}
