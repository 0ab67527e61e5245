//! What may be written at each place of each document, at one release.
//!
//! The fields of Kubernetes' own documents come from the catalogue, and those of Cluster API and kind from
//! `data/layouts.yaml`. `data/descriptions.yaml` says what they are for.

mod descriptions;
mod header;
mod term;

use kubewright_catalog::{Component, Flag, NameList, Release, Schema, Shape, Workflow};
use serde_json::Value as Json;

pub(crate) use self::header::Header;
pub(crate) use self::term::{Category, Term};

/// One place in a document.
#[derive(Clone)]
pub(crate) struct Slot {
    pub(crate) release: Release,
    pub(crate) meaning: Meaning,
    header: Header,
    /// The keys on the way, after the kind as Cluster API names its section: `clusterConfiguration.dns.imageTag`.
    path: String,
    layout: Layout,
}

#[derive(Clone, Copy)]
enum Layout {
    Catalogue(Schema),
    Listed(&'static Json),
    Text,
}

/// How a value is written.
pub(crate) enum Form {
    Mapping,
    List(Slot),
    Scalar(Shape),
}

/// Where the names at a place come from, if not from its type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meaning {
    Plain,
    /// A map of flags, or a list of names and values, or an item of that.
    Flags(Component),
    FlagName(Component),
    FlagValue(Component, Flag),
    Gates(Component),
    Names(NameList),
    Phases(Workflow),
}

/// By the end of a path. The first that fits counts.
const MEANINGS: &[(&str, Meaning)] = &[
    ("apiServer.extraArgs", Meaning::Flags(Component::ApiServer)),
    ("controllerManager.extraArgs", Meaning::Flags(Component::ControllerManager)),
    ("scheduler.extraArgs", Meaning::Flags(Component::Scheduler)),
    ("etcd.local.extraArgs", Meaning::Flags(Component::Etcd)),
    ("nodeRegistration.kubeletExtraArgs", Meaning::Flags(Component::Kubelet)),
    ("clusterConfiguration.featureGates", Meaning::Gates(Component::Kubeadm)),
    ("kubeletConfiguration.featureGates", Meaning::Gates(Component::Kubelet)),
    ("kubeProxyConfiguration.featureGates", Meaning::Gates(Component::KubeProxy)),
    // kind gives them to every component, and the API server has them all.
    ("cluster.featureGates", Meaning::Gates(Component::ApiServer)),
    ("kubeletConfiguration.tlsCipherSuites", Meaning::Names(NameList::CipherSuites)),
    ("admissionConfiguration.plugins.name", Meaning::Names(NameList::AdmissionPlugins)),
    ("initConfiguration.skipPhases", Meaning::Phases(Workflow::Init)),
    ("joinConfiguration.skipPhases", Meaning::Phases(Workflow::Join)),
    ("resetConfiguration.skipPhases", Meaning::Phases(Workflow::Reset)),
    ("apply.skipPhases", Meaning::Phases(Workflow::UpgradeApply)),
    ("node.skipPhases", Meaning::Phases(Workflow::UpgradeNode)),
];

/// In `data/layouts.yaml`, the key that stands for every other.
const ANY_KEY: &str = "*";

impl Slot {
    pub(crate) fn form(&self) -> Form {
        let list = |layout| Form::List(Self { layout, ..self.clone() });
        match self.layout {
            Layout::Catalogue(schema) => match schema.shape() {
                Shape::Struct | Shape::Map(_) => Form::Mapping,
                Shape::List(item) => list(Layout::Catalogue(item)),
                scalar => Form::Scalar(scalar),
            },
            Layout::Listed(Json::Object(_)) => Form::Mapping,
            Layout::Listed(Json::Array(item)) => list(item.first().map_or(Layout::Text, Layout::Listed)),
            Layout::Listed(name) => Form::Scalar(match name.as_str() {
                Some("string") => Shape::String,
                Some("bool") => Shape::Bool,
                Some("int") => Shape::Int { bits: 32 },
                Some("duration") => Shape::Duration,
                _ => Shape::Any,
            }),
            Layout::Text => Form::Scalar(Shape::String),
        }
    }

    /// The same place with the flags and gates of another release.
    pub(crate) fn at(&self, release: Release) -> Self {
        Self { release, ..self.clone() }
    }

    /// The fixed keys of a mapping.
    pub(crate) fn fields(&self) -> Vec<(&'static str, Self)> {
        self.layouts().into_iter().map(|(name, layout)| (name, self.under(name, layout))).collect()
    }

    fn layouts(&self) -> Vec<(&'static str, Layout)> {
        match self.layout {
            Layout::Catalogue(schema) => {
                schema.fields().map(|field| (field.name, Layout::Catalogue(field.schema))).collect()
            }
            Layout::Listed(Json::Object(fields)) => {
                let in_version = |(key, layout): (&'static String, _)| {
                    let (name, version) = key.split_once('@').unwrap_or((key, ""));
                    (name != ANY_KEY && self.header.api_version.ends_with(version))
                        .then_some((name, Layout::Listed(layout)))
                };
                fields.iter().filter_map(in_version).collect()
            }
            _ => Vec::new(),
        }
    }

    /// What stands under a key that is none of the [fields](Self::fields), if the mapping takes such keys.
    pub(crate) fn other_keys(&self) -> Option<Self> {
        let layout = match self.layout {
            Layout::Catalogue(schema) => match schema.shape() {
                Shape::Map(value) => Layout::Catalogue(value),
                _ => return None,
            },
            Layout::Listed(fields) => Layout::Listed(fields.get(ANY_KEY)?),
            Layout::Text => return None,
        };
        Some(self.under(ANY_KEY, layout))
    }

    /// What stands under `key`.
    pub(crate) fn get(&self, key: &str) -> Option<Self> {
        let field =
            self.layouts().into_iter().find(|(name, _)| *name == key).map(|(_, layout)| self.under(key, layout));
        field.or_else(|| self.flag_value(key)).or_else(|| self.other_keys())
    }

    /// Among flags, the value of the one called `name`.
    pub(crate) fn flag_value(&self, name: &str) -> Option<Self> {
        let Meaning::Flags(component) = self.meaning else { return None };
        let meaning = Meaning::FlagValue(component, self.release.flag(component, name)?);
        Some(Self { meaning, ..self.under(ANY_KEY, Layout::Text) })
    }

    fn under(&self, key: &str, layout: Layout) -> Self {
        let path = format!("{}.{key}", self.path);
        let meaning = match self.meaning {
            Meaning::Flags(component) if key == "name" => Meaning::FlagName(component),
            _ => MEANINGS.iter().find(|(end, _)| path.ends_with(end)).map_or(Meaning::Plain, |(_, meaning)| *meaning),
        };
        Self { release: self.release, meaning, header: self.header, path, layout }
    }
}

#[cfg(test)]
mod tests;
