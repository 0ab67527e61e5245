//! Configs that another document or a script carries as text.

use std::collections::HashSet;

use base64::Engine;
use kubewright_finding::split_lines;
use kubewright_yaml::{Entry, Node, Value, embedded_places};

use super::{Doubt, config_map, items, loose, marks, text};

/// A text inside another.
pub(super) struct Carried {
    /// The name of the file that it becomes, or nothing.
    pub(super) name: String,
    /// A string.
    pub(super) text: Node,
    pub(super) doubt: Doubt,
}

/// The texts in `root` that may be configs. A ConfigMap, a Secret and cloud-init hold whole files. Of a string
/// anywhere else, nothing says what is done with it, so it is a fragment.
pub(super) fn in_document(root: &Node) -> Vec<Carried> {
    let of_entry = |entry: &Entry| whole(&entry.key, entry.value.clone(), Doubt::NONE);
    let entries = |key| root.get(key).map(Node::entries).unwrap_or_default().iter();
    let mut carried: Vec<_> = match text(root, "kind") {
        "ConfigMap" => entries("data").filter(|entry| !config_map::is_stored(root, &entry.key)).map(of_entry).collect(),
        "Secret" => {
            let packed =
                |entry: &Entry| Some(whole(&entry.key, decoded(&entry.value, root.get("kind")?)?, Doubt::ASSEMBLED));
            entries("stringData").map(of_entry).chain(entries("data").filter_map(packed)).collect()
        }
        _ => {
            let mut strings = Vec::new();
            root.strings(&|key| matches!(key, "write_files" | "annotations" | "description"), &mut strings);
            let mut seen = HashSet::new();
            strings.retain(|string| string.as_str().is_some_and(|text| text.contains('\n')));
            strings.retain(|string| seen.insert(string.span.range()));
            let unknown_use = strings.into_iter().map(|string| whole("", string.clone(), Doubt::FRAGMENT));
            items(root, "write_files").iter().filter_map(written_file).chain(unknown_use).collect()
        }
    };
    carried.retain(|carried| {
        let text = carried.text.as_str().unwrap_or_default();
        marks::has_config_header(text) || text.contains("write_files") || loose::patch_target(&carried.name).is_some()
    });
    carried.into_iter().flat_map(Carried::or_its_here_documents).collect()
}

/// The files that cloud-init writes, each in the shape of an entry of Cluster API's `files`.
pub(super) fn node_files(root: &Node) -> Vec<Node> {
    let declared = |file: &Node| {
        let mut declared = loose::declared_file(text(file, "path"), written_file(file)?.text);
        if let Some(append) = file.get("append") {
            declared.set("append", append.clone());
        }
        Some(declared)
    };
    items(root, "write_files").iter().map(|file| declared(file).unwrap_or_else(|| file.clone())).collect()
}

fn whole(name: &str, text: Node, doubt: Doubt) -> Carried {
    Carried { name: name.to_owned(), text, doubt }
}

fn written_file(file: &Node) -> Option<Carried> {
    let (name, content) = (kubewright_render::paths::file_name(text(file, "path")), file.get("content")?);
    let doubt =
        if file.get("append").is_some_and(|append| append.to_json() != false) { Doubt::FRAGMENT } else { Doubt::NONE };
    match text(file, "encoding") {
        "" | "text/plain" => Some(whole(name, content.clone(), doubt)),
        "b64" | "base64" => Some(whole(name, decoded(content, file.get("encoding")?)?, doubt.and(Doubt::ASSEMBLED))),
        _ => None,
    }
}

/// The text of base64. It is placed at `beside`, so that no report shows the line, which may hold keys.
fn decoded(packed: &Node, beside: &Node) -> Option<Node> {
    let bytes = base64::prelude::BASE64_STANDARD.decode(packed.as_str()?.split_whitespace().collect::<String>());
    Some(Node { value: Value::String(String::from_utf8(bytes.ok()?).ok()?), span: beside.span.clone() })
}

impl Carried {
    fn or_its_here_documents(self) -> Vec<Self> {
        let text = self.text.as_str().unwrap_or_default();
        if !text.starts_with("#!") && marks::opens_as_yaml(text) { vec![self] } else { here_documents(&self.text) }
    }
}

/// The configs that a script writes with `<<EOF`. It may add to them or edit them, so each is a fragment.
pub(super) fn here_documents(script: &Node) -> Vec<Carried> {
    let (text, place) = (script.as_str().unwrap_or_default(), embedded_places(script));
    let (mut found, mut offset, mut open) = (Vec::new(), 0, None);
    for line in split_lines(text) {
        match open {
            None => open = delimiter(line).map(|word| (word, offset + line.len())),
            Some((word, start)) if line.trim() == word => {
                open = None;
                let body = text.get(start..offset).unwrap_or_default();
                if marks::has_config_header(body) && marks::opens_as_yaml(body) {
                    // `<<-` takes off the tabs that start a line.
                    let lines = split_lines(body).map(|line| line.trim_start_matches('\t'));
                    let text = Node { value: Value::String(lines.collect()), span: place(start..offset - 1) };
                    found.push(whole("", text, Doubt::FRAGMENT.and(Doubt::TEMPLATE)));
                }
            }
            Some(_) => {}
        }
        offset += line.len();
    }
    found
}

fn delimiter(line: &str) -> Option<&str> {
    let rest = line.split_once("<<")?.1.trim_start_matches(['-', ' ', '\'', '"', '\\']);
    rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .next()
        .filter(|word| word.starts_with(char::is_alphabetic))
}
