//! The flags that the user wrote, with their places.

use std::collections::HashMap;

use kubewright_catalog::{Component, Flag, FlagType, Release, boolean};
use kubewright_config::{Arg, Doc, Documents, Kind};
use kubewright_finding::{Edit, Span};
use kubewright_render::{Quirk, args_field};
use kubewright_yaml::{Node, edit};

use super::patched::CommandLine;

/// One entry of `extraArgs` or `kubeletExtraArgs`, or a flag that a patch brings.
#[derive(Debug, Clone)]
pub struct UserFlag<'a> {
    pub component: Component,
    /// As written, with any dashes.
    pub name: &'a str,
    pub value: &'a str,
    pub name_span: Span,
    pub value_span: Span,
    /// It is on this node's command line by a patch, and not in the documents.
    pub is_patched: bool,
    /// Its entries may each stand in double quotes.
    is_csv: bool,
    list: Option<&'a Node>,
    index: usize,
    /// Of two flags, that with the greater one comes later on the command line.
    position: usize,
}

/// The user's flags for one process. The kubelet has one set for `init` and one for `join`.
#[derive(Debug, Clone)]
pub struct FlagSet<'a> {
    pub component: Component,
    /// The document that holds them: `Cluster`, or for the kubelet `Init` or `Join`.
    pub kind: Kind,
    /// Where the list is in its document, such as `apiServer.extraArgs`.
    pub field: &'static str,
    /// In written order, and then those of patches. What a patch takes away is left out.
    pub flags: Vec<UserFlag<'a>>,
    /// The tag of the image, if a patch chooses another.
    pub patched_tag: Option<&'a str>,
    release: Release,
}

impl<'a> UserFlag<'a> {
    /// Whether the component reads it as the flag `name`. Kubernetes reads `_` in a name as `-`; etcd does not.
    pub fn is(&self, name: &str) -> bool {
        let read = |byte| if byte == b'_' && self.component != Component::Etcd { b'-' } else { byte };
        self.name.bytes().map(read).eq(name.bytes().map(read))
    }

    /// The parts of a comma-separated value, trimmed, without empty ones.
    pub fn items(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.split().map(str::trim).filter(|item| !item.is_empty())
    }

    /// The parts of a comma-separated value, as the component reads them.
    pub fn split(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let is_csv = self.is_csv;
        let unquoted = move |part: &'a str| part.strip_prefix('"')?.strip_suffix('"').filter(|_| is_csv);
        self.value.split(',').map(move |part| unquoted(part).unwrap_or(part))
    }

    /// The value, if it is a [`boolean`].
    pub fn as_bool(&self) -> Option<bool> {
        boolean(self.value)
    }

    /// Where `part` stands in the value, or the whole value if escapes hide it.
    ///
    /// A finding placed there holds even if another part of the value is a placeholder.
    pub fn span_of(&self, part: &str) -> Span {
        span_within(&self.value_span, part)
    }

    /// The edit that gives the flag another name. Like the other edits, it is `None` where it cannot be made safely.
    pub fn rename(&self, name: &str) -> Option<Edit> {
        edit::replace_scalar(self.item()?.get("name")?, &name.into())
    }

    /// The edit that gives the flag another value.
    pub fn set_value(&self, value: &str) -> Option<Edit> {
        edit::replace_scalar(self.item()?.get("value")?, &value.into())
    }

    /// The edit that deletes the flag.
    pub fn remove(&self) -> Option<Edit> {
        edit::remove_item(self.list?, self.index)
    }

    fn item(&self) -> Option<&'a Node> {
        self.list?.items().get(self.index)
    }
}

/// Where `part` stands inside `whole`, not as a piece of a longer word; `whole` itself if it is not there.
pub fn span_within(whole: &Span, part: &str) -> Span {
    let text = whole.text();
    let stands_alone = |at: &usize| {
        let before = text.get(..*at).and_then(|before| before.chars().next_back());
        let after = text.get(at + part.len()..).and_then(|after| after.chars().next());
        !before.into_iter().chain(after).any(char::is_alphanumeric)
    };
    match text.match_indices(part).map(|(at, _)| at).find(stands_alone).filter(|_| !part.is_empty()) {
        Some(at) => whole.source().span(whole.range().start + at..whole.range().start + at + part.len()),
        None => whole.clone(),
    }
}

/// Flags with a type of their own that keep only their last value.
const REPLACED_WHOLE: [&str; 2] = ["register-with-taints", "service-node-port-range"];

/// Lists that take one entry each time that they are given. Kubernetes reads its other lists as CSV.
const ONE_ENTRY_EACH: [&str; 3] = ["service-account-issuer", "service-account-key-file", "tls-sni-cert-key"];

fn is_csv(release: Release, component: Component, arg: &Arg) -> bool {
    let is_list = |flag: Flag| flag.value_type == FlagType::List && !ONE_ENTRY_EACH.contains(&flag.name);
    arg.value.contains('"') && component != Component::Etcd && release.flag(component, &arg.name).is_some_and(is_list)
}

impl<'a> FlagSet<'a> {
    /// Each time that a flag is given.
    pub fn each<'s>(&'s self, name: &str) -> impl Iterator<Item = &'s UserFlag<'a>> {
        self.flags.iter().filter(move |flag| flag.is(name))
    }

    /// The occurrence that comes last on the command line, and so wins.
    pub fn get(&self, name: &str) -> Option<&UserFlag<'a>> {
        self.each(name).max_by_key(|flag| flag.position)
    }

    /// The occurrences that count, in the order of the command line: all of them if their values add up.
    pub fn in_force(&self, name: &str) -> Vec<&UserFlag<'a>> {
        let mut flags: Vec<_> = self.each(name).collect();
        flags.sort_by_key(|flag| flag.position);
        if flags.len() > 1 && !self.adds_up(name) { flags.split_off(flags.len() - 1) } else { flags }
    }

    /// Whether a repeated flag adds to its earlier values, and does not replace them.
    pub fn adds_up(&self, name: &str) -> bool {
        let name = name.replace('_', "-");
        self.release.flag(self.component, &name).is_some_and(|flag| match flag.value_type {
            FlagType::List | FlagType::Map => true,
            FlagType::Other => self.component != Component::Etcd && !REPLACED_WHOLE.contains(&flag.name),
            _ => false,
        })
    }

    fn new<T>(component: Component, kind: Kind, doc: &'a Doc<T>, args: &'a [Arg], release: Release) -> Option<Self> {
        let field = args_field(component)?;
        let list = doc.written.at(field);
        let flag = |(index, arg): (usize, &'a Arg)| {
            let item = list.and_then(|list| list.items().get(index));
            let place = |key| item.map_or_else(|| doc.span(field), |item| item.get(key).unwrap_or(item).span.clone());
            let (name, value, name_span, value_span) = (&arg.name, arg.value.as_str(), place("name"), place("value"));
            // systemd splits the kubelet's flags at spaces, so one at the end never reaches it.
            let value = if component == Component::Kubelet { value.trim_end() } else { value };
            UserFlag {
                component,
                name,
                value,
                name_span,
                value_span,
                is_patched: false,
                is_csv: is_csv(release, component, arg),
                list,
                index,
                position: index,
            }
        };
        let mut flags: Vec<_> = args.iter().enumerate().map(flag).collect();
        if !Quirk::KeepsFlagOrder.holds(release.minor()) {
            let mut sorted: Vec<_> = flags.iter_mut().collect();
            sorted.sort_by_key(|flag| (flag.name, flag.value));
            sorted.into_iter().enumerate().for_each(|(position, flag)| flag.position = position);
        }
        Some(Self { component, kind, field, flags, patched_tag: None, release })
    }

    /// Makes these the flags of the patched Pod.
    pub(super) fn patch(&mut self, line: &'a CommandLine) {
        let word = |arg: &'a Arg| (arg.name.as_str(), arg.value.as_str());
        let kept = line.after.iter().enumerate().filter(|(_, (_, place))| place.is_none());
        let mut kept: HashMap<_, _> = kept.map(|(position, (arg, _))| (word(arg), position)).collect();
        self.flags.retain_mut(|flag| match kept.get(&(flag.name, flag.value)) {
            Some(position) => {
                flag.position = *position;
                true
            }
            None => line.before.iter().all(|arg| word(arg) != (flag.name, flag.value)),
        });
        self.flags.iter().for_each(|flag| _ = kept.remove(&(flag.name, flag.value)));

        let brought = line.after.iter().filter_map(|(arg, place)| Some((arg.name.as_str(), place.as_ref()?)));
        let brought: HashMap<_, _> = brought.collect();
        for (position, (arg, place)) in line.after.iter().enumerate() {
            // A patch adds to kubeadm's own list where `extraArgs` replaces it, so that list counts as given too.
            let beside =
                || brought.get(arg.name.as_str()).filter(|_| kept.contains_key(&word(arg)) && self.adds_up(&arg.name));
            let Some(place) = place.as_ref().or_else(|| beside().copied()) else { continue };
            let (name, value) = word(arg);
            self.flags.push(UserFlag {
                component: self.component,
                name,
                value,
                name_span: span_within(place, name),
                value_span: span_within(place, value),
                is_patched: true,
                is_csv: is_csv(self.release, self.component, arg),
                list: None,
                index: 0,
                position,
            });
        }
        self.patched_tag = line.tag.as_deref();
    }

    /// A set for each process that `documents` configure, even one without flags.
    pub(super) fn all(documents: &'a Documents, release: Release) -> Vec<Self> {
        let mut sets = Vec::new();
        if let Some(doc) = &documents.cluster {
            let mut add = |component, args| sets.extend(Self::new(component, Kind::Cluster, doc, args, release));
            add(Component::ApiServer, &doc.api_server.component.extra_args);
            add(Component::ControllerManager, &doc.controller_manager.extra_args);
            add(Component::Scheduler, &doc.scheduler.extra_args);
            if let Some(etcd) = &doc.etcd.local {
                add(Component::Etcd, &etcd.extra_args);
            }
        }
        if let Some(doc) = &documents.init {
            sets.extend(Self::new(
                Component::Kubelet,
                Kind::Init,
                doc,
                &doc.node_registration.kubelet_extra_args,
                release,
            ));
        }
        if let Some(doc) = &documents.join {
            sets.extend(Self::new(
                Component::Kubelet,
                Kind::Join,
                doc,
                &doc.node_registration.kubelet_extra_args,
                release,
            ));
        }
        sets
    }
}
