//! The word at a position, and the names that could stand in its place.

use std::ops::Range;

use kubewright_catalog::{Component, Minor, Release};
use kubewright_config::Kind;

use crate::outline::{Outline, Part, Role};
use crate::version;
use crate::vocabulary::{Form, Header, Meaning, Slot, Term};

/// A position in a key or a scalar.
pub(crate) struct Cursor<'o> {
    pub(crate) part: Part<'o>,
    pub(crate) release: Release,
    offset: usize,
    /// The document that it stands in. Only one whose header is being typed has none.
    object: Part<'o>,
    header: Option<Header>,
}

/// What could be written at a [`Cursor`].
pub(crate) struct Candidates {
    /// The text that one of them would replace.
    pub(crate) word: Range<usize>,
    pub(crate) terms: Vec<Term>,
    pub(crate) usage: Usage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Usage {
    Key,
    Value,
    /// A value that has to be a string, whatever it looks like.
    Text,
    /// A member of a comma list.
    Member,
}

impl<'o> Cursor<'o> {
    /// There is none outside the documents that the vocabulary knows.
    pub(crate) fn at(outline: &'o Outline<'_>, offset: usize, of_project: Option<Minor>) -> Option<Self> {
        let part = outline.scalar_at(offset)?;
        let objects = || part.outwards().filter(|outer| outer.is_object());
        let innermost = objects().next()?;
        let is_starting = header_key(part).is_some() || part.parent() == Some(innermost);
        let object = Some(innermost)
            .filter(|object| is_starting && is_meant_to_be_known(*object))
            .or_else(|| objects().find(|object| version::header(*object, None).is_some()))?;
        let named = version::named_release(object, of_project);
        let header = version::header(object, named);
        let release = named.unwrap_or_else(|| version::likeliest_release(header));
        let section = part.outwards().find(|outer| outer.is_key("local"));
        let release = section.and_then(|etcd| release.with_etcd(etcd.value("imageTag"))).unwrap_or(release);
        Some(Self { part, release, offset, object, header })
    }

    /// The place that holds the cursor's part, as `release` has it.
    pub(crate) fn slot(&self, release: Release) -> Option<Slot> {
        let way: Vec<_> = self.part.outwards().skip(1).take_while(|outer| *outer != self.object).collect();
        way.into_iter().rev().try_fold(self.header?.top(release)?, |slot, step| match (step.role(), slot.form()) {
            (Role::Item, Form::List(item)) => Some(item),
            (Role::Key, Form::Mapping) if step.is_key("value") => {
                slot.flag_value(step.parent()?.value("name")).or_else(|| slot.get("value"))
            }
            (Role::Key, Form::Mapping) => slot.get(step.text()),
            // A long list of gates is often folded over several lines.
            (Role::Document, _) => slot.is_comma_list().then_some(slot),
            _ => None,
        })
    }

    /// The program whose releases decide what may be written here.
    pub(crate) fn component(&self) -> Component {
        match self.slot(self.release).map(|slot| slot.meaning) {
            Some(Meaning::Flags(owner) | Meaning::FlagName(owner) | Meaning::FlagValue(owner, _)) => owner,
            _ => Component::Kubeadm,
        }
    }

    pub(crate) fn candidates(&self, release: Release) -> Option<Candidates> {
        let whole = |terms, usage| Some(Candidates { word: self.part.range(), terms, usage });
        if let Some(key) = header_key(self.part).filter(|key| key.parent() == Some(self.object)) {
            return whole(self.headers(key.text(), release), Usage::Value);
        }
        if self.header.is_none() {
            return whole(Term::choices(["apiVersion", "kind"], ""), Usage::Key);
        }
        let slot = self.slot(release)?;
        match (self.part.role(), slot.form()) {
            (Role::Key | Role::Word, Form::Mapping) => whole(slot.keys(), Usage::Key),
            (Role::Key, _) => None,
            _ if slot.is_comma_list() => self.in_comma_list(&slot),
            _ if matches!(slot.meaning, Meaning::FlagValue(..)) => whole(slot.values(), Usage::Text),
            _ => whole(slot.values(), Usage::Value),
        }
    }

    fn in_comma_list(&self, slot: &Slot) -> Option<Candidates> {
        let (before, after) = self.part.text().split_at_checked(self.offset - self.part.range().start)?;
        let member = before.rsplit([',', ' ']).next()?;
        let (typed, terms) = match member.split_once('=') {
            Some((_, setting)) => (setting, Term::booleans()),
            // `-name` switches a controller off.
            None => (member.trim_start_matches('-').trim_start_matches("kube:"), slot.values()),
        };
        let word = self.offset - typed.len()..self.offset + after.find([',', '=', ' ']).unwrap_or(after.len());
        Some(Candidates { word, terms, usage: Usage::Member })
    }

    /// The values of `kind` or `apiVersion` that go with the other of the two.
    fn headers(&self, key: &str, release: Release) -> Vec<Term> {
        let fits = |written: &str, known: &str| written.is_empty() || written == known;
        let is_patch = version::is_patch_of_kind(self.object);
        let read = Header::all().filter(|header| header.is_read_by(release));
        let read = read.filter(|header| !is_patch || Kind::from_name(header.kind).is_some());
        let mut terms: Vec<_> = match key {
            "kind" => read
                .filter(|header| fits(self.object.value("apiVersion"), header.api_version))
                .map(Term::kind)
                .collect(),
            _ => {
                let fitting = read.filter(|header| fits(self.object.value("kind"), header.kind));
                Term::choices(fitting.map(|header| header.api_version), "")
            }
        };
        terms.sort_by_key(|term| term.name);
        terms.dedup_by_key(|term| term.name);
        terms
    }
}

/// The key `kind` or `apiVersion` of an object, if `part` is its value.
fn header_key(part: Part<'_>) -> Option<Part<'_>> {
    let key = part.parent().filter(|key| key.is_key("kind") || key.is_key("apiVersion"))?;
    key.parent()?.is_object().then_some(key)
}

/// Whether an object, whose header may be unfinished, shows that it is to be one of the vocabulary's.
fn is_meant_to_be_known(object: Part<'_>) -> bool {
    let (api_version, kind) = (object.value("apiVersion"), object.value("kind"));
    let is_blank = || object.parent().is_none() && object.children().nth(1).is_none();
    api_version.starts_with("kubeadm")
        || Header::all().any(|header| header.api_version == api_version)
        || Kind::from_name(kind).is_some()
        || kind.starts_with("Kubeadm")
        || version::is_patch_of_kind(object)
        || is_blank()
            && version::known_objects(object.outline())
                .any(|known| known.parent().is_none() && Kind::from_name(known.value("kind")).is_some())
}
