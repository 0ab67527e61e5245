//! The node's disk, with Cluster API's `files` laid over it.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use kubewright_finding::Span;
use kubewright_render::{Disk, Entry, paths};
use kubewright_yaml::Node;

/// A disk on which the listed files exist. Any other path may be in the machine image, so the disk below answers.
pub(super) struct DeclaredFiles<'a> {
    below: &'a dyn Disk,
    files: BTreeMap<String, &'a Node>,
    folders: BTreeSet<String>,
}

impl<'a> DeclaredFiles<'a> {
    pub(super) fn new(below: &'a dyn Disk, declared: impl Iterator<Item = &'a Node>) -> Self {
        let path_of = |file: &'a Node| Some((paths::join("/", file.get("path")?.as_str()?), file));
        let files: BTreeMap<_, _> = declared.filter_map(path_of).collect();
        let mut folders = BTreeSet::new();
        for path in files.keys().filter(|path| path.len() <= LONGEST_PATH) {
            folders.extend(path.match_indices('/').filter_map(|(at, _)| path.get(..at.max(1))).map(str::to_owned));
        }
        Self { below, files, folders }
    }

    /// The [`plain_content`] of the file that is declared at `path`.
    pub(super) fn plain_content(&self, path: &str) -> Option<&'a Node> {
        plain_content(self.files.get(path)?)
    }
}

/// Linux's `PATH_MAX`. Listing the parents of a longer path would take quadratic time.
const LONGEST_PATH: usize = 4096;

/// The string that holds the whole of an entry of `files` as plain text.
pub fn plain_content(file: &Node) -> Option<&Node> {
    whole_content(file).filter(|_| file.get("encoding").is_none())
}

fn whole_content(file: &Node) -> Option<&Node> {
    let appends = file.get("append").is_some_and(|append| append.to_json() != false);
    file.get("content").filter(|content| content.as_str().is_some() && !appends)
}

impl Disk for DeclaredFiles<'_> {
    fn entry(&self, path: &str) -> Entry {
        if self.files.contains_key(path) {
            Entry::File
        } else if self.folders.contains(path) {
            Entry::Directory
        } else {
            self.below.entry(path)
        }
    }

    fn list(&self, path: &str) -> Option<Vec<String>> {
        if !self.folders.contains(path) {
            return self.below.list(path);
        }
        let folder = format!("{}/", path.trim_end_matches('/'));
        let inside = self.files.range(folder.clone()..).map_while(|(file, _)| file.strip_prefix(&folder));
        let declared = inside.filter_map(|rest| rest.split('/').next()).map(str::to_owned);
        Some(declared.chain(self.below.list(path).into_iter().flatten()).collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn obstacle(&self, path: &str) -> Option<String> {
        let is_declared = self.files.contains_key(path) || self.folders.contains(path);
        if is_declared { None } else { self.below.obstacle(path) }
    }

    fn read(&self, path: &str) -> Option<String> {
        let Some(file) = self.files.get(path) else { return self.below.read(path) };
        let content = whole_content(file)?.as_str()?;
        match file.get("encoding").and_then(Node::as_str) {
            None => Some(content.to_owned()),
            Some("base64") => {
                let packed: String = content.split_whitespace().collect();
                String::from_utf8(base64::prelude::BASE64_STANDARD.decode(packed).ok()?).ok()
            }
            Some(_) => None,
        }
    }
}

/// Where a place in a string's value stands in the YAML that holds it, if the string is a literal block.
pub fn place_in(string: &Span, inner: &Span) -> Span {
    let outer = string.source();
    // A block's span starts at its first line that is not empty.
    let skipped = inner.source().text().lines().take_while(|line| line.is_empty()).count();
    let line = outer.line_range((string.line() + inner.line()).saturating_sub(skipped + 1));
    let inner_line = inner.source().line_range(inner.line());
    let wanted = inner.source().text().get(inner_line.clone()).unwrap_or_default().trim_end();
    match outer.text().get(line.clone()).and_then(|text| text.trim_end().strip_suffix(wanted)) {
        Some(indent) if indent.trim().is_empty() => {
            let start = line.start + indent.len() + inner.range().start - inner_line.start;
            outer.span(start..start + inner.range().len())
        }
        _ => string.clone(),
    }
}
