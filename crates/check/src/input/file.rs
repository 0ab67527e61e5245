//! One file, parsed and sorted into what the rules can judge.

use std::collections::HashSet;
use std::sync::Arc;

use kubewright_config::inventory::is_inventory;
use kubewright_config::{has_placeholder, is_kubeadm_document, syntax_error};
use kubewright_finding::{Finding, Source, Span, split_lines};
use kubewright_yaml::{Document, Node, Parsed, Template, Value, parse_embedded_template};

use super::carried::{self, Carried};
use super::loose::{self, Loose, Purpose};
use super::{Doubt, Part, Unit, characters, cluster_api, config_map, items, marks, plain, text};
use crate::rules::dropped::{file_form, past_limit};

/// How deep texts may lie in each other: a config in cloud-init, in a Secret, in a ConfigMap.
const DEEPEST: usize = 3;

/// The most values in all the texts that one file carries. Aliases can make each far larger than it is written.
const MOST_CARRIED_VALUES: usize = 500_000;

/// What a file holds.
pub(crate) struct File {
    pub(crate) source: Arc<Source>,
    /// The first holds the file's own documents, as its first branches give them.
    pub(crate) parts: Vec<Part>,
    pub(crate) loose: Vec<Loose>,
    /// What is wrong with it as text.
    pub(crate) findings: Vec<Finding>,
    /// The values that an alias repeats.
    pub(crate) shared: Vec<Span>,
    /// Whether any rule has something to judge in it.
    pub(crate) is_examined: bool,
    /// How many of its documents no rule reads.
    pub(crate) other_documents: usize,
    carried_values: usize,
}

/// Where a text lies.
#[derive(Clone, Copy)]
struct Holder<'a> {
    name: &'a str,
    text: &'a Node,
    doubt: Doubt,
    /// The files that the same cloud-init writes.
    node_files: &'a [Node],
    depth: usize,
}

impl File {
    pub(crate) fn read(source: &Arc<Source>) -> Self {
        let mut file = Self {
            source: Arc::clone(source),
            parts: Vec::new(),
            loose: Vec::new(),
            findings: Vec::new(),
            shared: Vec::new(),
            is_examined: false,
            other_documents: 0,
            carried_values: 0,
        };
        let text = file.text();
        let holder = Holder { name: source.name(), text: &text, doubt: Doubt::NONE, node_files: &[], depth: 0 };
        if marks::is_cloud_config(source) {
            let mut unit = Unit::default();
            unit.context.cloud_config = Some(Arc::clone(source));
            file.parts.push(Part { units: vec![unit], ..Part::default() });
            file.is_examined = true;
        } else if marks::is_script(source) {
            file.parts.push(Part::default());
            file.add_carried(carried::here_documents(&text), &[], holder);
        } else {
            file.add_text(kubewright_yaml::parse_template(source), holder);
        }
        file
    }

    pub(crate) fn text(&self) -> Node {
        whole_text(&self.source)
    }

    /// Whether it is another program's file, whose faults as YAML are not ours to report.
    pub(crate) fn is_foreign(&self) -> bool {
        !self.is_examined && (self.findings.is_empty() || !marks::was_meant_for_us(&self.source))
    }

    fn add_text(&mut self, template: Template, holder: Holder<'_>) {
        let Template { parsed, has_logic, alternatives, definitions } = template;
        let doubt = if has_logic { holder.doubt.and(Doubt::TEMPLATE) } else { holder.doubt };
        let definition_of = |span: &Span| {
            let index = definitions.partition_point(|definition| definition.range().end <= span.range().start);
            definitions.get(index).filter(|definition| definition.range().start <= span.range().start)
        };
        let mut counted = None;
        for Parsed { documents, mut errors, shared } in std::iter::once(parsed).chain(alternatives) {
            let start = self.findings.len();
            self.shared.extend(shared);
            // A named template may give any text, and so may a string of unknown use.
            errors.retain(|error| definition_of(&error.span).is_none_or(|own| marks::has_config_header(own.text())));
            errors.retain(|_| holder.depth == 0 || !holder.doubt.is_fragment && has_own_header(holder.text));
            self.findings.extend(errors.iter().map(|error| characters::blame(syntax_error(error))));
            // A broken first line parses as a document of one string, which is no fault of its own.
            let documents =
                documents.into_iter().filter(|document| errors.is_empty() || document.root.as_str().is_none());
            let (defined, own): (Vec<_>, Vec<_>) =
                documents.partition(|document| definition_of(&document.root.span).is_some());
            // A document that did not parse may hold what the others lack.
            let unparsed =
                if errors.is_empty() { Doubt::NONE } else { Doubt::unless("the document that did not parse") };
            let is_for_kubeadm = self.add_documents(own, Holder { doubt: doubt.and(unparsed), ..holder });
            // A syntax error may be a limit, past which nothing more is to be read.
            if is_for_kubeadm && holder.depth == 0 && errors.is_empty() && !has_logic {
                file_form::check(&self.source, &mut self.findings);
            }
            doubt.temper(&mut self.findings, start);
            for document in defined {
                let (start, doubt) = (self.findings.len(), Doubt::FRAGMENT.and(doubt));
                self.add_documents(vec![document], Holder { doubt, name: "", ..holder });
                doubt.temper(&mut self.findings, start);
            }
            self.other_documents = *counted.get_or_insert(self.other_documents);
        }
    }

    /// Adds documents that one program reads together, and says whether that is a command of kubeadm.
    fn add_documents(&mut self, mut documents: Vec<Document>, mut holder: Holder<'_>) -> bool {
        if let Some(first) = documents.first().filter(|first| loose::is_patch(holder.name, &first.root)) {
            self.loose.push(Loose::new(holder.name, holder.text.clone(), Purpose::Patch, &first.root, holder.doubt));
            (self.is_examined, holder.doubt) = (true, Doubt::FRAGMENT.and(holder.doubt));
            documents.clear();
        }
        let is_alone = documents.len() == 1 && !holder.doubt.has_logic;
        let (kubeadm, others): (Vec<_>, Vec<_>) =
            documents.into_iter().partition(|document| is_kubeadm_document(&document.root));
        kubeadm.iter().for_each(|document| characters::find(&document.root, &mut self.findings));
        let mut units = match holder.doubt.is_fragment {
            true => plain::collection(kubeadm),
            false => plain::units(kubeadm, &others, &mut self.findings),
        };
        let is_for_kubeadm = units.iter().any(|unit| !unit.context.commands.is_empty());

        let (listed, mut others): (Vec<_>, Vec<_>) =
            others.into_iter().flat_map(unpack_list).partition(|document| is_kubeadm_document(&document.root));
        listed.iter().for_each(|document| characters::find(&document.root, &mut self.findings));
        units.extend(plain::collection(listed));
        units.iter_mut().for_each(|unit| unit.context.files = holder.node_files.to_vec());
        self.is_examined |= !units.is_empty();

        let position = self.parts.len();
        self.parts.push(Part { units, doubt: holder.doubt, ..Part::default() });
        for Document { root, .. } in &others {
            let is_examined = self.add_other(root, is_alone, holder);
            self.is_examined |= is_examined;
            self.other_documents += usize::from(!is_examined && !cluster_api::is_linkable(root));
        }
        // They are large, and kept until every file is read.
        others.retain(|document| text(&document.root, "kind") != "CustomResourceDefinition");
        if let Some(part) = self.parts.get_mut(position) {
            part.others = others;
        }
        is_for_kubeadm
    }

    /// Adds what a document that is not kubeadm's holds, and says whether any rule reads it.
    fn add_other(&mut self, root: &Node, is_alone: bool, holder: Holder<'_>) -> bool {
        if let Some(purpose) = loose::purpose_of(root) {
            let text =
                if is_alone && holder.depth > 0 { holder.text.clone() } else { text_of(root, holder.doubt.has_logic) };
            self.loose.push(Loose::new(holder.name, text, purpose, root, holder.doubt));
            return true;
        }
        let kind = text(root, "kind");
        if is_inventory(root) || cluster_api::holds_config(root) || matches!(kind, "StorageClass" | "PersistentVolume")
        {
            return true;
        }
        if text(root, "apiVersion").starts_with("kind.") {
            return items(root, "nodes")
                .iter()
                .chain([root])
                .any(|holder| holder.get("kubeadmConfigPatches").is_some());
        }
        // A kustomization's patches are read with what they change.
        let is_kustomization =
            holder.depth == 0 && marks::is_kustomization(kubewright_render::paths::file_name(holder.name));
        let carried = if is_kustomization || holder.depth == 0 && marks::is_flux_kustomization(root) {
            Vec::new()
        } else {
            carried::in_document(root)
        };
        let has_carried = !carried.is_empty() && self.add_carried(carried, &carried::node_files(root), holder);
        has_carried || config_map::is_examined(root)
    }

    fn add_carried(&mut self, carried: Vec<Carried>, node_files: &[Node], outer: Holder<'_>) -> bool {
        let (was_examined, counted) = (std::mem::take(&mut self.is_examined), self.other_documents);
        let start = self.findings.len();
        for Carried { name, text, doubt } in carried.into_iter().filter(|_| outer.depth < DEEPEST) {
            if self.carried_values > MOST_CARRIED_VALUES {
                break;
            }
            let template = parse_embedded_template(&text);
            let all = std::iter::once(&template.parsed).chain(&template.alternatives);
            let values: usize = all.flat_map(|parsed| &parsed.documents).map(|document| size(&document.root)).sum();
            self.carried_values += values + node_files.iter().map(size).sum::<usize>();
            if self.carried_values > MOST_CARRIED_VALUES {
                self.findings.push(past_limit::carried(text.span.clone(), MOST_CARRIED_VALUES));
                break;
            }
            let doubt = doubt.and(outer.doubt);
            self.add_text(template, Holder { name: &name, text: &text, doubt, node_files, depth: outer.depth + 1 });
        }
        let has_carried = self.is_examined || self.findings.len() > start;
        (self.is_examined, self.other_documents) = (was_examined || has_carried, counted);
        has_carried
    }
}

/// A whole file as a string. Like a block of YAML, it is placed from its first line that is not empty.
pub(crate) fn whole_text(source: &Arc<Source>) -> Node {
    let text = source.text();
    let start = text.len() - text.trim_start_matches('\n').len();
    Node { value: Value::String(text.to_owned()), span: source.span(start..text.len()) }
}

/// Whether a carried text is itself a config, and does not merely quote one.
fn has_own_header(text: &Node) -> bool {
    let lines = text.as_str().unwrap_or_default().lines();
    lines.filter(|line| line.starts_with("apiVersion") || line.starts_with("kind")).any(marks::has_config_header)
}

/// How many values a tree has. A long string counts as several.
fn size(node: &Node) -> usize {
    let children = node.items().iter().chain(node.entries().iter().map(|entry| &entry.value));
    1 + node.as_str().map_or(0, |text| text.len() / 128) + children.map(size).sum::<usize>()
}

/// One document of a text, as a string of its own. Of a template, only the lines of its own branches are kept.
fn text_of(root: &Node, has_logic: bool) -> Node {
    let (before, range, source) = (root.span.before(), root.span.range(), root.span.source());
    let start = if before.trim().is_empty() { range.start - before.len() } else { range.start };
    let mut own = HashSet::new();
    written_lines(root, &mut own);
    // A block's span leaves out the colon of a last key without a value, and what a tag writes after it.
    let last_line = own.iter().max().filter(|_| !root.span.text().starts_with('{'));
    let span = source.span(start..last_line.map_or(range.end, |line| source.line_range(*line).end.max(range.end)));
    let is_punctuation = |line: &str| line.chars().all(|c| c.is_whitespace() || "-[]{},".contains(c));
    let kept = |(line, number)| if !has_logic || own.contains(&number) || is_punctuation(line) { line } else { "\n" };
    Node { value: Value::String(split_lines(span.text()).zip(span.line()..).map(kept).collect()), span }
}

fn written_lines(node: &Node, lines: &mut HashSet<usize>) {
    match &node.value {
        Value::List(items) => {
            // The items that are written can be judged without those that a tag adds.
            let is_tag =
                |item: &Node| item.as_str().is_some_and(has_placeholder) && item.span.before().trim().is_empty();
            items.iter().filter(|item| items.len() == 1 || !is_tag(item)).for_each(|item| written_lines(item, lines));
        }
        Value::Map(entries) => {
            lines.extend(entries.iter().map(|entry| entry.key_span.line()));
            entries.iter().for_each(|entry| written_lines(&entry.value, lines));
        }
        _ => lines.extend(node.span.line()..=node.span.source().line_of(node.span.range().end.saturating_sub(1))),
    }
}

/// The items of a `List` or of an array of objects, each with the repeated keys that lie in it; any other document
/// as it is.
pub(crate) fn unpack_list(mut document: Document) -> Vec<Document> {
    let root = &document.root;
    let objects = match root.get("items") {
        Some(list) if text(root, "kind").ends_with("List") => list.items(),
        _ if root.items().iter().any(|item| item.get("apiVersion").is_some()) => root.items(),
        _ => return vec![document],
    };
    document.duplicates.sort_by_key(|duplicate| duplicate.kept.range().start);
    let before = |offset| document.duplicates.partition_point(|duplicate| duplicate.kept.range().start < offset);
    let item = |root: &Node| {
        let inside = before(root.span.range().start)..before(root.span.range().end);
        Document { root: root.clone(), duplicates: document.duplicates.get(inside).unwrap_or_default().to_vec() }
    };
    objects.iter().map(item).flat_map(unpack_list).collect()
}
