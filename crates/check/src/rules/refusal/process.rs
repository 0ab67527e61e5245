//! The flags that one process is given, as it will read them.

use kubewright_catalog::{Absence, Catalog, Component, Flag, Release, Stage, Version, gate_entry};
use kubewright_finding::{Edit, Span};
use kubewright_render::Quirk;
use kubewright_yaml::Node;

use super::Releases;
use crate::{FlagSet, Subject, UserFlag};

/// More than any real list. Each finding may hold a mended copy of the whole, which would take quadratic memory.
const MOST_ITEMS: usize = 512;

/// The catalogue is measured on Linux, and a config does not say which system its node runs.
const WINDOWS_ONLY: [&str; 2] = ["windows-priorityclass", "windows-service"];

/// A component with the flags that the user gives it.
#[derive(Clone, Copy)]
pub(crate) struct Process<'a> {
    pub subject: &'a Subject<'a>,
    pub component: Component,
    /// With the version that the config or a patch chooses for its image.
    pub release: Release,
    pub set: &'a FlagSet<'a>,
}

/// One entry of a flag's comma list, with any spaces around it.
#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    pub flag: &'a UserFlag<'a>,
    pub text: &'a str,
}

impl<'a> Process<'a> {
    /// Every process of the subject, but for an etcd whose version the catalogue lacks.
    pub(crate) fn all(subject: &'a Subject<'a>) -> impl Iterator<Item = Self> {
        subject.flag_sets().iter().filter_map(move |set| {
            let etcd = subject.documents.cluster.as_ref().and_then(|cluster| cluster.etcd.local.as_ref());
            let by_field = etcd.map(|etcd| etcd.image_tag.as_str()).filter(|tag| !tag.is_empty());
            let release =
                match (set.component, set.patched_tag.or(by_field), set.patched_tag.map(str::parse::<Version>)) {
                    (Component::Etcd, Some(tag), _) => subject.release.with_etcd(tag)?,
                    (_, _, Some(Ok(version))) if version.major == 1 => Catalog::current().release(version.minor()),
                    _ => subject.release,
                };
            Some(Self { subject, component: set.component, release, set })
        })
    }

    /// The first process of a component.
    pub(crate) fn of(subject: &'a Subject<'a>, component: Component) -> Option<Self> {
        Self::all(subject).find(|process| process.component == component)
    }

    /// Such as "kube-apiserver 1.34" or "etcd 3.5".
    pub(crate) fn title(&self) -> String {
        match self.component {
            Component::Etcd => format!("etcd 3.{}", self.release.etcd_line()),
            component => format!("{component} {}", self.release.minor()),
        }
    }

    /// The effect of a refusal, for a finding's label.
    pub(crate) fn exits(&self) -> String {
        format!("{} exits at start", self.component)
    }

    pub(crate) fn is_at(&self, releases: &Releases) -> bool {
        releases.contains(&self.release.minor().0)
    }

    /// Whether `text` holds a placeholder, or a `$(VAR)` that the kubelet fills in from the Pod's environment.
    /// Quotes in a kubelet's flags are taken off by whatever starts it.
    pub(crate) fn is_unknown(&self, text: &str) -> bool {
        self.subject.is_unknown(text)
            || text.contains("$(")
            || (self.component == Component::Kubelet && text.contains('"'))
    }

    /// The component's flag at some release. Kubernetes reads `_` in a name as `-`.
    fn look_up(&self, release: Release, name: &str) -> Option<Flag> {
        let find = |name: &str| release.flag(self.component, name);
        let is_respelt = self.component != Component::Etcd && name.contains('_');
        find(name).or_else(|| is_respelt.then(|| find(&name.replace('_', "-"))).flatten())
    }

    /// The given flags that the component has.
    pub(crate) fn known(self) -> impl Iterator<Item = (&'a UserFlag<'a>, Flag)> {
        self.set.flags.iter().filter_map(move |given| Some((given, self.look_up(self.release, given.name)?)))
    }

    /// The well-formed names that the component lacks, each with what other releases know of it.
    pub(crate) fn lacking(self) -> impl Iterator<Item = (&'a UserFlag<'a>, Absence)> {
        let lacking = self.set.flags.iter().filter(move |given| {
            let is_plain = !given.name.is_empty() && !given.name.starts_with('-') && !given.name.contains('=');
            let is_for_windows = self.component == Component::Kubelet && WINDOWS_ONLY.contains(&given.name);
            is_plain && !is_for_windows && self.look_up(self.release, given.name).is_none()
        });
        lacking.map(move |given| {
            let find = |release| self.look_up(release, given.name).map(|found| found.guessed);
            (given, Absence::of(self.release, self.component, find))
        })
    }

    /// Each time that a flag is given, if the component has it.
    pub(crate) fn each(self, name: &str) -> impl Iterator<Item = &'a UserFlag<'a>> {
        self.set.each(name).filter(move |given| self.look_up(self.release, given.name).is_some())
    }

    /// The occurrence that comes last on the command line, and so wins.
    pub(crate) fn get(self, name: &str) -> Option<&'a UserFlag<'a>> {
        self.set.get(name).filter(|given| self.look_up(self.release, given.name).is_some())
    }

    /// Like [`Self::get`], for a flag that does nothing when it is empty.
    pub(crate) fn filled(self, name: &str) -> Option<&'a UserFlag<'a>> {
        self.get(name).filter(|given| !given.value.is_empty())
    }

    /// Whether a switch that is on by default is known to stay on.
    pub(crate) fn leaves_on(self, name: &str) -> bool {
        self.get(name).is_none_or(|flag| flag.as_bool() == Some(true))
    }

    /// A flag's value in the static Pod, with kubeadm's own flags and the patches that can be seen. Empty if the Pod
    /// lacks the flag, and `None` if there is no Pod to ask.
    pub(crate) fn in_pod(self, name: &str) -> Option<&'a str> {
        Some(self.subject.view_of(self.component)?.flag(name).unwrap_or_default())
    }

    /// Whether the process gets a value for the flag, from the config or from a patch.
    pub(crate) fn has(self, name: &str) -> bool {
        self.filled(name).is_some() || self.in_pod(name).is_some_and(|value| !value.is_empty())
    }

    /// Whether kubeadm orders a repeated flag by value and not as written.
    pub(crate) fn sorts_values(&self) -> bool {
        !Quirk::KeepsFlagOrder.holds(self.release.minor())
    }

    /// The entries of a list flag, from every occurrence that counts. Placeholders are left out.
    pub(crate) fn items(self, name: &str) -> Vec<Item<'a>> {
        let flags = self.get(name).map(|_| self.set.in_force(name)).unwrap_or_default();
        let split = |flag: &'a UserFlag<'a>| flag.split().map(move |text| Item { flag, text });
        let is_plain = |text: &str| !text.is_empty() && !text.contains(['$', '{', '}', '(', ')', '<', '>', '%', '|']);
        let is_known =
            |item: &Item<'_>| !self.is_unknown(item.flag.value) || (is_plain(item.text) && !self.is_unknown(item.text));
        flags
            .into_iter()
            .filter(|flag| !flag.value.is_empty())
            .flat_map(split)
            .take(MOST_ITEMS)
            .filter(is_known)
            .collect()
    }

    /// Whether a list flag has the entry; `None` if a placeholder may hold it.
    pub(crate) fn lists(self, name: &str, entry: &str) -> Option<bool> {
        let has = self.items(name).iter().any(|item| item.text.trim() == entry);
        (has || !self.each(name).any(|flag| self.is_unknown(flag.value))).then_some(has)
    }

    /// Whether the component has the gate, and it is known to be off.
    pub(crate) fn gate_is_off(self, name: &str) -> bool {
        let written = self.subject.documents.kubelet.as_ref().filter(|_| self.component == Component::Kubelet);
        gate_is_off(self.release, self.component, name, Some(self), written.map(|doc| &doc.written))
    }
}

/// Like [`Process::gate_is_off`], for a component with flags, a config document or both.
pub(super) fn gate_is_off(
    release: Release,
    component: Component,
    name: &str,
    process: Option<Process<'_>>,
    document: Option<&Node>,
) -> bool {
    let Some(gate) = release.gate(component, name).filter(|gate| !gate.guessed) else { return false };
    let items = process.map(|process| process.items("feature-gates")).unwrap_or_default();
    let in_document = document.and_then(|document| document.get("featureGates"));
    let is_switched_off = |name: &str| {
        let by_flag = items.iter().filter_map(Item::as_gate).rfind(|(gate, _)| *gate == name);
        let by_field = || Some(in_document?.get(name)?.to_json() == false);
        by_flag.map(|(_, value)| value == Some(false)).or_else(by_field)
    };
    let is_hidden =
        process.is_some_and(|process| process.each("feature-gates").any(|flag| process.is_unknown(flag.value)));
    let by_stage = || match gate.stage {
        Stage::Alpha => is_switched_off("AllAlpha"),
        Stage::Beta => is_switched_off("AllBeta"),
        Stage::Stable | Stage::Deprecated => None,
    };
    !is_hidden && is_switched_off(name).or_else(by_stage).unwrap_or(!gate.default)
}

impl<'a> Item<'a> {
    pub(crate) fn span(&self) -> Span {
        self.flag.span_of(self.text.trim())
    }

    /// The two sides of `key=value`, trimmed. Without `=` the value is empty.
    pub(crate) fn as_pair(&self) -> (&'a str, &'a str) {
        let (key, value) = self.text.split_once('=').unwrap_or((self.text, ""));
        (key.trim(), value.trim())
    }

    /// The name and value of `[kube:]Name=true`.
    pub(crate) fn as_gate(&self) -> Option<(&'a str, Option<bool>)> {
        gate_entry(self.text)
    }

    /// The edit that takes the entry out, and the flag with it if nothing else is left.
    pub(crate) fn remove(&self) -> Option<Edit> {
        let rest = Vec::from_iter(self.flag.items().filter(|other| *other != self.text.trim()));
        if rest.is_empty() { self.flag.remove() } else { self.flag.set_value(&rest.join(",")) }
    }

    /// The edit that takes spaces and empty entries out of the list.
    pub(crate) fn tidy(&self) -> Option<Edit> {
        self.flag.set_value(&Vec::from_iter(self.flag.items()).join(","))
    }
}
