//! The StorageClasses and PersistentVolumes of the input, by the plugin that each needs.

use kubewright_catalog::{Component, ServedBy, VolumePlugin};
use kubewright_finding::Span;
use kubewright_yaml::Node;

use super::providers::{flags_of, gate_setting};
use crate::Subject;
use crate::input::text;

/// An object that needs a plugin which has left Kubernetes, or is leaving.
pub(super) struct PluginUse {
    /// Such as "StorageClass `fast`".
    pub object: String,
    pub is_class: bool,
    pub span: Span,
    pub plugin: VolumePlugin,
    pub standing: ServedBy,
}

/// Each StorageClass with its `provisioner`.
pub(super) fn classes<'a>(subject: &Subject<'a>) -> impl Iterator<Item = (&'a Node, &'a str, Span)> + use<'a> {
    subject.foreign("StorageClass").filter_map(|class| {
        let provisioner = class.get("provisioner")?;
        Some((class, provisioner.as_str()?, provisioner.span.clone()))
    })
}

pub(super) fn plugin_uses(subject: &Subject<'_>) -> Vec<PluginUse> {
    let of_classes = classes(subject).filter_map(|(class, name, span)| Some((class, VolumePlugin::named(name)?, span)));
    let of_volumes = subject.foreign("PersistentVolume").filter_map(|volume| {
        let spec = volume.get("spec")?;
        VolumePlugin::all().find_map(|plugin| Some((volume, plugin, spec.entry(plugin.field)?.key_span.clone())))
    });
    let manager = flags_of(subject, Component::ControllerManager);
    let uses = of_classes.chain(of_volumes).map(|(object, plugin, span)| {
        let standing = plugin.served_by(subject.release, |gate| gate_setting(subject, manager?, gate));
        PluginUse { object: describe(object), is_class: text(object, "kind") == "StorageClass", span, plugin, standing }
    });
    uses.collect()
}

pub(super) fn describe(object: &Node) -> String {
    format!("{} `{}`", text(object, "kind"), text(object, "metadata.name"))
}
