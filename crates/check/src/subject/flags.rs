//! The flags that the user wrote, with their places.

use kubewright_catalog::{Component, boolean};
use kubewright_config::{Arg, Doc, Documents, Kind};
use kubewright_finding::{Edit, Span};
use kubewright_render::args_field;
use kubewright_yaml::{Node, edit};

/// One entry of `extraArgs` or `kubeletExtraArgs`.
#[derive(Debug, Clone)]
pub struct UserFlag<'a> {
    pub component: Component,
    /// As written, with any dashes.
    pub name: &'a str,
    pub value: &'a str,
    pub name_span: Span,
    pub value_span: Span,
    list: Option<&'a Node>,
    index: usize,
}

/// The user's flags for one process. The kubelet has one set for `init` and one for `join`.
#[derive(Debug, Clone)]
pub struct FlagSet<'a> {
    pub component: Component,
    /// The document that holds them: `Cluster`, or for the kubelet `Init` or `Join`.
    pub kind: Kind,
    /// Where the list is in its document, such as `apiServer.extraArgs`.
    pub field: &'static str,
    /// In written order.
    pub flags: Vec<UserFlag<'a>>,
}

impl<'a> UserFlag<'a> {
    /// The parts of a comma-separated value, trimmed, without empty ones.
    pub fn items(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.value.split(',').map(str::trim).filter(|item| !item.is_empty())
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

impl<'a> FlagSet<'a> {
    /// The last flag of this name.
    pub fn get(&self, name: &str) -> Option<&UserFlag<'a>> {
        self.flags.iter().rev().find(|flag| flag.name == name)
    }

    fn new<T>(component: Component, kind: Kind, doc: &'a Doc<T>, args: &'a [Arg]) -> Option<Self> {
        let field = args_field(component)?;
        let list = doc.written.at(field);
        let flag = |(index, arg): (usize, &'a Arg)| {
            let item = list.and_then(|list| list.items().get(index));
            let place = |key| item.map_or_else(|| doc.span(field), |item| item.get(key).unwrap_or(item).span.clone());
            let (name_span, value_span) = (place("name"), place("value"));
            UserFlag { component, name: &arg.name, value: &arg.value, name_span, value_span, list, index }
        };
        Some(Self { component, kind, field, flags: args.iter().enumerate().map(flag).collect() })
    }

    /// A set for each process that `documents` configure, even one without flags.
    pub(super) fn all(documents: &'a Documents) -> Vec<Self> {
        let mut sets = Vec::new();
        if let Some(doc) = &documents.cluster {
            let mut add = |component, args| sets.extend(Self::new(component, Kind::Cluster, doc, args));
            add(Component::ApiServer, &doc.api_server.component.extra_args);
            add(Component::ControllerManager, &doc.controller_manager.extra_args);
            add(Component::Scheduler, &doc.scheduler.extra_args);
            if let Some(etcd) = &doc.etcd.local {
                add(Component::Etcd, &etcd.extra_args);
            }
        }
        if let Some(doc) = &documents.init {
            sets.extend(Self::new(Component::Kubelet, Kind::Init, doc, &doc.node_registration.kubelet_extra_args));
        }
        if let Some(doc) = &documents.join {
            sets.extend(Self::new(Component::Kubelet, Kind::Join, doc, &doc.node_registration.kubelet_extra_args));
        }
        sets
    }
}
