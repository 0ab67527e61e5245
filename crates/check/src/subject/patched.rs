//! What a node's patches make of its flags and of the kubelet's configuration, with each change placed in its patch.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use kubewright_catalog::Component;
use kubewright_config::{ApiVersion, Arg, Documents, Kind, Reader};
use kubewright_finding::{Finding, Related, Span};
use kubewright_render::{PatchType, Patches, Renderer, flags_in, paths};
use kubewright_yaml::{Document, Node, Path, Value};
use serde_json::Value as Json;

use super::files::place_in;
use super::{Command, Subject, span_within};

/// The patch target of the kubelet's configuration.
pub const KUBELET_TARGET: &str = "kubeletconfiguration";

/// The result of the patches that can be seen.
pub struct Patched {
    pub patches: Patches,
    pub pods: Vec<PatchedObject>,
    pub kubelet: Option<PatchedObject>,
    /// What reading the patched KubeletConfiguration found in the patches.
    pub kubelet_faults: Vec<Finding>,
    /// The documents, with the patched KubeletConfiguration.
    pub(super) documents: Documents,
    pub(super) command_lines: Vec<CommandLine>,
}

/// One target, without its patches and with them.
pub struct PatchedObject {
    pub component: Component,
    pub before: Json,
    pub after: Json,
}

/// A patched static Pod's flags.
pub(super) struct CommandLine {
    pub component: Component,
    pub before: Vec<Arg>,
    /// In order, each with the place of its word if a patch brought it.
    pub after: Vec<(Arg, Option<Span>)>,
    /// The tag of the image, if a patch chooses another.
    pub tag: Option<String>,
}

impl Patched {
    /// `None` if there are no patches, or if they cannot be read.
    pub(crate) fn of(subject: &Subject<'_>) -> Option<Self> {
        if subject.node_renderer.is_none() && subject.patches_folder().is_none() {
            return None;
        }
        let patched = subject.patched_renderer().ok().filter(|renderer| !renderer.patches.files.is_empty())?;
        let plain = Renderer { patches: Patches::default(), ..patched.clone() };
        let patches = &patched.patches;

        let runs_pods = subject.documents.cluster.is_some() && patched.node.is_control_plane;
        let components = patched.pod_components().into_iter();
        let pods: Vec<_> = components
            .filter(|component| runs_pods && patches.of(component.name()).next().is_some())
            .filter_map(|component| {
                Some(PatchedObject {
                    component,
                    before: plain.pod(component).ok()?,
                    after: patched.pod(component).ok()?,
                })
            })
            .collect();
        let command_lines = pods.iter().filter_map(|pod| command_line(pod, patches)).collect();

        let kubelet = patches.of(KUBELET_TARGET).next().and_then(|_| {
            let (before, after) = plain.node_kubelet_config().ok().zip(patched.node_kubelet_config().ok())?;
            Some(PatchedObject { component: Component::Kubelet, before, after })
        });
        let mut documents = subject.documents.clone();
        let kubelet_faults =
            kubelet.iter().flat_map(|config| read_kubelet(subject, config, patches, &mut documents)).collect();
        Some(Self { patches: patched.patches, pods, kubelet, kubelet_faults, documents, command_lines })
    }
}

impl Subject<'_> {
    /// Whether `span` lies in one of the node's patches.
    pub fn is_in_patch(&self, span: &Span) -> bool {
        self.patched.is_some_and(|patched| holds(&patched.patches, span))
    }

    /// Whether a setting that KubeletConfiguration lacks is known to have its default. A joining node takes the
    /// document from the cluster.
    pub fn knows_kubelet_config(&self) -> bool {
        !self.has_unseen_patches() && (self.unpatched.kubelet.is_some() || self.serves(Command::Init))
    }

    /// Moves a finding in a patch to where the user's own file names or holds that patch, with the patch's line as a
    /// related place. `--fix` leaves patches alone.
    pub(crate) fn tie_to_config(&self, finding: &mut Finding) {
        if !self.is_in_patch(&finding.span) {
            return;
        }
        finding.fix.clear();
        if let Some(help) = &mut finding.help {
            help.truncate(help.find(" (`--fix`").unwrap_or(help.len()));
        }
        if let Some(content) = self.files.plain_content(finding.span.file()) {
            finding.span = place_in(&content.span, &finding.span);
        } else if let Some((folder, named_at)) = self.patches_folder()
            && paths::strip(finding.span.file(), &paths::clean(folder)).is_some()
        {
            let in_patch = std::mem::replace(&mut finding.span, named_at);
            if !finding.message.contains(in_patch.file()) {
                finding.message =
                    format!("in the patch {}, line {}: {}", in_patch.file(), in_patch.line(), finding.message);
            }
            finding.related.insert(0, Related { span: in_patch, message: "in this patch".to_owned() });
        }
    }
}

fn holds(patches: &Patches, span: &Span) -> bool {
    patches.files.iter().any(|file| Arc::ptr_eq(&file.source, span.source()))
}

/// The container that has the component's name, or else the first. Null if there is none.
pub fn main_container(component: Component, pod: &Json) -> &Json {
    let containers = &pod["spec"]["containers"];
    let named = containers.as_array().into_iter().flatten().find(|container| container["name"] == component.name());
    named.unwrap_or(&containers[0])
}

/// The words of a container's `command` and `args`.
pub fn words(container: &Json) -> impl Iterator<Item = &str> {
    ["command", "args"].into_iter().filter_map(|key| container[key].as_array()).flatten().filter_map(Json::as_str)
}

/// The words that follow the component's program. `None` where a wrapper or the image hides the program.
pub fn arguments(component: Component, pod: &Json) -> Option<Vec<&str>> {
    let mut words = words(main_container(component, pod));
    words.find(|word| !word.starts_with('-') && paths::file_name(word) == component.name())?;
    Some(words.collect())
}

fn command_line(pod: &PatchedObject, patches: &Patches) -> Option<CommandLine> {
    let component = pod.component;
    let flags = |pod| Some(flags_in(arguments(component, pod)?.into_iter()).collect::<Vec<_>>());
    let (before, after) = flags(&pod.before).zip(flags(&pod.after))?;

    let mut written = HashMap::new();
    patches.steps(component.name()).for_each(|(_, step)| strings(step, &mut written));
    let (_, last_step) = patches.steps(component.name()).last()?;
    let mut unpatched: HashSet<_> = before.iter().copied().collect();
    let place = |(name, value): (&str, &str)| {
        let word = written.get(format!("--{name}={value}").as_str()).or(written.get(format!("--{name}").as_str()));
        word.copied().unwrap_or(&last_step.span).clone()
    };
    let placed = |flag: (_, _)| (Arg::new(flag.0, flag.1), (!unpatched.remove(&flag)).then(|| place(flag)));

    let tag = |pod| {
        let name = main_container(component, pod)["image"].as_str()?.split('@').next()?;
        Some(paths::file_name(name).split_once(':').map_or("", |(_, tag)| tag))
    };
    Some(CommandLine {
        component,
        before: before.iter().map(|(name, value)| Arg::new(*name, *value)).collect(),
        after: after.into_iter().map(placed).collect(),
        tag: tag(&pod.after).filter(|own| tag(&pod.before) != Some(own)).map(str::to_owned),
    })
}

/// Adds the place of each string under `node`.
fn strings<'a>(node: &'a Node, places: &mut HashMap<&'a str, &'a Span>) {
    places.extend(node.as_str().map(|text| (text, &node.span)));
    let children = node.items().iter().chain(node.entries().iter().map(|entry| &entry.value));
    children.for_each(|child| strings(child, places));
}

/// Puts the patched KubeletConfiguration into `documents`, and returns what is wrong with the patches' part of it.
fn read_kubelet(
    subject: &Subject<'_>,
    config: &PatchedObject,
    patches: &Patches,
    documents: &mut Documents,
) -> Vec<Finding> {
    let unwritten = Span::unwritten(Kind::Kubelet.name());
    let written = documents.kubelet.as_ref().map(|doc| doc.written.clone());
    let mut root = written.unwrap_or_else(|| Node { value: Value::Map(Vec::new()), span: unwritten.clone() });
    carry_over(&mut root, &config.before, &config.after, &mut Vec::new(), patches);

    let header = [("apiVersion", Kind::Kubelet.api_version(ApiVersion::V1Beta4)), ("kind", Kind::Kubelet.name())];
    let lent: Vec<_> = header.into_iter().filter(|(key, _)| root.get(key).is_none()).collect();
    lent.iter().for_each(|(key, text)| root.set(*key, Node::from_json(&(*text).into(), &unwritten)));
    let mut reader = Reader::new(subject.release).placeholders(subject.context.placeholders);
    reader.add(&Document { root, duplicates: Vec::new() });
    let mut reading = reader.finish();
    if let Some(mut doc) = reading.documents.kubelet {
        lent.iter().for_each(|(key, _)| drop(doc.written.remove(key)));
        documents.kubelet = Some(doc);
    }
    reading.findings.retain(|finding| holds(patches, &finding.span));
    reading.findings
}

/// Makes in `map` the changes that lead from `before` to `after`. `keys` lead to it from the top.
fn carry_over<'a>(map: &mut Node, before: &Json, after: &'a Json, keys: &mut Vec<&'a str>, patches: &Patches) {
    for key in before.as_object().into_iter().flat_map(|old| old.keys()).filter(|key| after.get(key).is_none()) {
        map.remove(key);
    }
    let changed = after.as_object().into_iter().flatten().filter(|(key, value)| before[key] != **value);
    for (key, value) in changed.take(MOST_CHANGES) {
        keys.push(key);
        let here = Path::default().key(key);
        if let Some(source) = last_written(patches, keys) {
            if value.is_object() {
                let empty = || Node { value: Value::Map(Vec::new()), span: source.key.clone() };
                let mut inner = map.get(key).filter(|old| !old.entries().is_empty()).cloned().unwrap_or_else(empty);
                carry_over(&mut inner, &before[key], value, keys, patches);
                map.set(&here, inner);
            } else {
                let exact = source.node.filter(|node| node.to_json() == *value).cloned();
                map.set(&here, exact.unwrap_or_else(|| Node::from_json(value, &source.key)));
            }
            if let Value::Map(entries) = &mut map.value {
                entries.iter_mut().filter(|entry| entry.key == *key).for_each(|new| new.key_span = source.key.clone());
            }
        }
        keys.pop();
    }
}

/// More than KubeletConfiguration has fields or gates. Each change is looked for in every step.
const MOST_CHANGES: usize = 500;

/// Where a patch writes a setting.
struct Source<'a> {
    key: Span,
    /// The value, unless the patch writes only a part of it.
    node: Option<&'a Node>,
}

/// The last step that writes the kubelet's setting under `keys`, or a part of it.
fn last_written<'a>(patches: &'a Patches, keys: &[&str]) -> Option<Source<'a>> {
    let below = |node: &'a Node, keys: &[&str]| {
        let (last, parents) = keys.split_last()?;
        let entry = parents.iter().try_fold(node, |node, key| node.get(key))?.entry(last)?;
        Some(Source { key: entry.key_span.clone(), node: Some(&entry.value) })
    };
    let by_operation = |operation: &'a Node| {
        let pointer = operation.get("path").filter(|_| operation.get("op").and_then(Node::as_str) != Some("test"))?;
        let unescaped = |part: &str| part.replace("~1", "/").replace("~0", "~");
        let parts: Vec<_> = pointer.as_str()?.split('/').skip(1).map(unescaped).collect();
        if !parts.iter().zip(keys).all(|(part, key)| part == key) {
            return None;
        }
        match (keys.get(parts.len()..), operation.get("value")) {
            (Some(rest @ [_, ..]), Some(value)) => below(value, rest),
            (rest, value) => {
                Some(Source { key: span_within(&pointer.span, keys.last()?), node: value.filter(|_| rest.is_some()) })
            }
        }
    };
    let found = patches.steps(KUBELET_TARGET).filter_map(|(file, step)| match file.name.patch_type {
        PatchType::Json => by_operation(step),
        PatchType::Strategic | PatchType::Merge => below(step, keys),
    });
    found.last()
}
