//! Holds a tree against the Go type that it is decoded into.
//!
//! Unknown keys are reported and taken out. A value of the wrong type is reported and becomes unknown, so that the
//! rest of the document can still be read.

use kubewright_catalog::{Release, Schema, Shape};
use kubewright_finding::{Finding, Severity, Span};
use kubewright_yaml::{Entry, Node, Path, Value, edit};

use super::header::Header;
use super::{hints, reshape_flags};
use crate::shape::{describe, fits};
use crate::{ApiVersion, Kind, has_placeholder, rule};

/// A hint searches whole schemas, so a file of nothing but unknown keys gets only this many.
const MOST_HINTS: usize = 50;

pub(super) struct Conformer<'a> {
    header: Header,
    release: Release,
    templated: bool,
    hints_left: usize,
    findings: &'a mut Vec<Finding>,
}

impl<'a> Conformer<'a> {
    pub(super) fn new(header: Header, release: Release, templated: bool, findings: &'a mut Vec<Finding>) -> Self {
        Self { header, release, templated, hints_left: MOST_HINTS, findings }
    }

    pub(super) fn document(&mut self, root: &mut Node) {
        self.value(root, self.header.schema, &Path::default(), None);
    }

    fn value(&mut self, node: &mut Node, schema: Schema, path: &Path, key: Option<&Span>) {
        match (schema.shape(), &mut node.value) {
            (_, Value::Null | Value::Unknown) | (Shape::Any, _) | (Shape::String, Value::String(_)) => {}
            (_, Value::String(text)) if self.templated && has_placeholder(text) => node.value = Value::Unknown,
            (Shape::Struct, Value::Map(entries)) => {
                let written: Vec<_> = entries.iter().map(|entry| entry.key.clone()).collect();
                entries.retain_mut(|entry| self.field(entry, schema, path, &written));
            }
            (Shape::Map(inner), Value::Map(entries)) => {
                for entry in entries {
                    self.value(&mut entry.value, inner, &path.key(&entry.key), Some(&entry.key_span));
                }
            }
            (Shape::List(inner), Value::List(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    if item.is_null() {
                        item.value = zero(inner);
                    }
                    self.value(item, inner, &path.index(index), None);
                }
                // The model leaves unknown items out. With those last, indexes into both still agree.
                items.sort_by_key(|item| item.value == Value::Unknown);
            }
            (shape, _) => {
                if !fits(shape, node) {
                    self.findings.push(wrong_type(node, shape, path, key, self.header.api));
                    node.value = Value::Unknown;
                }
            }
        }
    }

    /// Whether the entry stays. `written` is every key of its map.
    fn field(&mut self, entry: &mut Entry, schema: Schema, parent: &Path, written: &[String]) -> bool {
        if let Some(field) = schema.field(&entry.key) {
            self.value(&mut entry.value, field.schema, &parent.key(&entry.key), Some(&entry.key_span));
            return true;
        }
        if self.templated && has_placeholder(&entry.key) {
            return false;
        }
        let (kind, key) = (self.header.kind, &entry.key);
        let place = if parent.is_root() { kind.to_string() } else { format!("`{parent}` of {kind}") };
        let mut finding =
            Finding::error(rule::UNKNOWN_FIELD, entry.key_span.clone(), format!("{place} has no field `{key}`"))
                .label("kubeadm drops it, so it does nothing");
        self.hints_left = self.hints_left.saturating_sub(1);
        let hint = (self.hints_left > 0).then(|| hints::find(key, parent, schema, self.header, self.release)).flatten();
        // kubeadm's versions before v1beta4 are frozen. Anything else may have grown in a release never measured.
        let frozen = self.header.api < ApiVersion::V1Beta4 && !matches!(kind, Kind::Kubelet | Kind::KubeProxy);
        let may_exist = !self.release.is_measured() && !frozen && hint.as_ref().is_none_or(|hint| !hint.certain);
        if may_exist {
            finding.severity = Severity::Warning;
            finding.label = Some(format!("unless {} added it: that release was not measured", self.release.minor()));
        } else if entry.value.is_null() || (parent.is_root() && key == "metadata") {
            finding.severity = Severity::Warning;
            finding.label = Some("it carries no setting, but `kubeadm config validate` refuses it".to_owned());
        }
        finding.help = Some(hint.map_or_else(|| "remove it".to_owned(), |hint| hint.help));
        let right_case = schema.fields().map(|field| field.name).find(|name| name.eq_ignore_ascii_case(key));
        let is_free = |name: &&str| written.iter().filter(|other| other.eq_ignore_ascii_case(name)).count() == 1;
        finding.fix.extend(right_case.filter(is_free).and_then(|name| edit::rename_key(entry, name)));
        self.findings.push(finding);
        may_exist && key != "metadata"
    }
}

fn zero(schema: Schema) -> Value {
    match schema.shape() {
        Shape::String => Value::String(String::new()),
        Shape::Struct => Value::Map(Vec::new()),
        _ => Value::Null,
    }
}

fn wrong_type(node: &Node, shape: Shape, path: &Path, key: Option<&Span>, api: ApiVersion) -> Finding {
    let wanted = describe(shape);
    let is_collection = matches!(node.value, Value::Map(_) | Value::List(_));
    let span = key.filter(|_| is_collection).unwrap_or(&node.span).clone();
    let finding = Finding::error(rule::WRONG_TYPE, span, format!("`{path}` must be {wanted}"))
        .label(format!("this is read as {}, so kubeadm refuses the file", node.describe()));
    let is_flags = path.to_string().ends_with("xtraArgs");
    let reshaped = || key.map(|key| reshape_flags(node, key)).unwrap_or_default();
    match shape {
        Shape::String if !is_collection => {
            finding.help("put it in quotes").fix(edit::replace_scalar(node, &node.span.text().into()))
        }
        Shape::List(_) if is_flags => {
            finding.help(format!("{} takes `- name: FLAG` with `value: \"VALUE\"`", api.name())).fix(reshaped())
        }
        Shape::Map(_) if is_flags => finding
            .help(format!("{} takes `FLAG: \"VALUE\"`; the list of names and values is v1beta4's", api.name()))
            .fix(reshaped()),
        Shape::List(_) => finding.help("start each item with `- `"),
        Shape::Bool | Shape::Int { .. } | Shape::Uint { .. } | Shape::Float
            if node.span.text().starts_with(['"', '\'']) =>
        {
            let bare = node.as_str().and_then(|text| serde_json::from_str(text).ok());
            let bare = bare.filter(|bare| fits(shape, &Node::from_json(bare, &node.span)));
            finding.help("take the quotes off").fix(bare.and_then(|bare| edit::replace_scalar(node, &bare)))
        }
        _ => finding,
    }
}
