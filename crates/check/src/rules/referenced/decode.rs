//! Holds a referenced document against the Go type that the component decodes it into.

use kubewright_catalog::{Catalog, Minor, Release, Schema, Shape};
use kubewright_config::shape::{describe, fits};
use kubewright_finding::{Severity, nearest};
use kubewright_yaml::{Duplicate, Node, Path, Value};

use super::file::File;
use crate::rules::refusal::{Fault, Field, Inspection, Outcome, Releases, advice, mend_case};

/// Fields that came later, each with the value that asks for what earlier releases do anyway.
const OLD_BEHAVIOUR: [(&str, &str); 1] = [("kms.apiVersion", "v1")];

/// What a component expects a document to be.
pub(super) struct Format {
    /// The group or groups, parted by spaces, then the kind or kinds.
    pub groups: &'static str,
    pub kinds: &'static str,
    /// The releases that refuse unknown and repeated keys. The others drop them.
    pub strict: Releases,
}

impl Format {
    /// Checks the file's header and types, and shows `validate` what is left.
    pub(super) fn decode(&self, file: &File<'_>, validate: impl FnOnce(&Field<'_>)) {
        let root = file.inspection.root(&file.document.root);
        self.decode_field(&root, &file.document.duplicates, validate);
    }

    /// Like [`Self::decode`], for a document anywhere.
    pub(super) fn decode_field(&self, root: &Field<'_>, duplicates: &[Duplicate], validate: impl FnOnce(&Field<'_>)) {
        if let Some(schema) = self.schema(root) {
            self.decode_as(root, schema, duplicates, validate);
        }
    }

    /// Like [`Self::decode_field`], for a document whose type is settled.
    pub(super) fn decode_as(
        &self,
        root: &Field<'_>,
        schema: Schema,
        duplicates: &[Duplicate],
        validate: impl FnOnce(&Field<'_>),
    ) {
        let Some(mut node) = root.node().cloned() else { return };
        let decoder = Decoder { inspection: root.inspection, is_strict: root.is_at(self.strict.clone()), root };
        for duplicate in duplicates.iter().filter(|duplicate| !duplicate.merged) {
            let fault =
                Fault::refused(&duplicate.lost, format!("the key `{}` is set twice", duplicate.key), "keep one");
            decoder.inspection.add(Fault { outcome: decoder.outcome(), ..fault });
        }
        decoder.value(&mut node, schema, root.path());
        validate(&root.holding(&node));
    }

    fn schema(&self, root: &Field<'_>) -> Option<Schema> {
        let (release, api_version, kind) = (root.inspection.release(), root.get("apiVersion"), root.get("kind"));
        let is_ours = |name: &&str| self.groups.split(' ').any(|group| name.split('/').next() == Some(group));
        let versions_of = |kind| Vec::from_iter(release.api_versions_of(kind).into_iter().filter(is_ours));
        let wanted = self.kinds.split(' ').next().unwrap_or_default();
        if api_version.is_unknown() || kind.is_unknown() {
            return None;
        }
        let Some(known) = self.kinds.split(' ').find(|known| *known == kind.text()) else {
            let problem = if kind.is_filled() { format!("cannot be `{}`", kind.text()) } else { "is missing".into() };
            kind.refuse(problem, format!("the component reads a document of kind {wanted} here"));
            return None;
        };
        let versions = versions_of(known);
        let successors = versions_of(wanted);
        if versions.is_empty() && !successors.is_empty() {
            let problem = format!("is {known}, which {} does not read", release.minor());
            kind.refuse_by_catalogue(problem, format!("write {wanted}, in {}", successors.join(" or ")));
        }
        if !versions.contains(&api_version.text()) && !versions.is_empty() {
            let problem = match api_version.text() {
                "" => "is missing".to_owned(),
                text => format!("is {text}, which {} does not read for {known}", release.minor()),
            };
            api_version.refuse(problem, format!("use {}", versions.join(" or ")));
        }
        release.schema(api_version.text(), known).filter(|_| is_ours(&api_version.text()))
    }
}

struct Decoder<'a> {
    inspection: &'a Inspection<'a>,
    is_strict: bool,
    root: &'a Field<'a>,
}

impl Decoder<'_> {
    fn outcome(&self) -> Outcome {
        if self.is_strict { Outcome::Exits } else { Outcome::Ignores }
    }

    /// A value of the wrong type becomes unknown, so that it is reported once.
    fn value(&self, node: &mut Node, schema: Schema, path: &Path) {
        match (schema.shape(), &mut node.value) {
            (_, Value::Null | Value::Unknown) | (Shape::Any, _) | (Shape::String, Value::String(_)) => {}
            (_, Value::String(text)) if self.inspection.subject.is_unknown(text) => node.value = Value::Unknown,
            (Shape::Struct, Value::Map(entries)) => {
                for entry in entries {
                    match schema.field(&entry.key) {
                        Some(field) => self.value(&mut entry.value, field.schema, &path.key(&entry.key)),
                        None => self.unknown_key(entry, schema, path),
                    }
                }
            }
            (Shape::Map(inner), Value::Map(entries)) => {
                entries.iter_mut().for_each(|entry| self.value(&mut entry.value, inner, &path.key(&entry.key)));
            }
            (Shape::List(inner), Value::List(items)) => {
                items.iter_mut().enumerate().for_each(|(index, item)| self.value(item, inner, &path.index(index)));
            }
            (shape, _) => {
                if fits(shape, node) {
                    return;
                }
                let place = node.entries().first().map_or(&node.span, |entry| &entry.key_span);
                let problem = format!("`{path}` is read as {}", node.describe());
                self.inspection.add(Fault::refused(place, problem, format!("it must be {}", describe(shape))));
                node.value = Value::Unknown;
            }
        }
    }

    /// The first later release that is known to have a field.
    fn added_in(&self, parent: &Path, key: &str) -> Option<Minor> {
        let (whole, above) = (parent.key(key).to_string(), self.root.path().to_string());
        let steps = || whole.strip_prefix(&above).unwrap_or(&whole).split(['.', '[']).filter(|step| !step.is_empty());
        let (api_version, kind) = (self.root.get("apiVersion").text(), self.root.get("kind").text());
        let down = |schema: Schema, step: &str| match schema.shape() {
            Shape::List(inner) | Shape::Map(inner) => Some(inner),
            _ => Some(schema.field(step)?.schema),
        };
        let mut later = Catalog::current().releases().filter(|other| other.minor() > self.inspection.release().minor());
        let has_it =
            |other: &Release| other.schema(api_version, kind).and_then(|top| steps().try_fold(top, down)).is_some();
        later.find(has_it).map(|release| release.minor())
    }

    fn unknown_key(&self, entry: &kubewright_yaml::Entry, schema: Schema, parent: &Path) {
        let (key, names) = (entry.key.as_str(), Vec::from_iter(schema.fields().map(|field| field.name)));
        if self.inspection.subject.is_unknown(key) {
            return;
        }
        let added_in = self.added_in(parent, key);
        let help = match nearest(key, names.clone()) {
            _ if let Some(later) = added_in => {
                format!("it came with a later release, by {later}: remove it until then")
            }
            None if names.is_empty() => "check its indentation: nothing belongs under this key".to_owned(),
            _ => advice(key, names.clone()),
        };
        let fault = Fault::refused(&entry.key_span, format!("`{}` is not a field", parent.key(key)), help);
        let carries_nothing = entry.value.is_null() || (parent.is_root() && key == "metadata");
        let is_old_behaviour = |(field, value): &(&str, &str)| {
            added_in.is_some() && parent.key(key).to_string().ends_with(field) && entry.value.as_str() == Some(value)
        };
        let severity = match self.is_strict {
            false if OLD_BEHAVIOUR.iter().any(is_old_behaviour) => Severity::Note,
            false if carries_nothing => Severity::Warning,
            _ => Severity::Error,
        };
        let fix = mend_case(&entry.key_span, key, names);
        self.inspection.add(Fault { outcome: self.outcome(), severity, fix, ..fault });
    }
}
