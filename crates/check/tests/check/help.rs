//! Follows the help of every finding in every fixture as a reader would, and requires that no new error comes of it.
//!
//! Of several ways out the first is taken. Help that needs the reader's own knowledge, such as a path, is passed over.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use kubewright_check::check;
use kubewright_finding::{Edit, Finding, Source};
use kubewright_yaml::{Node, Value};

use crate::fixtures::Example;

/// What a help tells its reader to do at the finding's place.
enum Advice {
    /// Any one of these is to stand there.
    Write(Vec<String>),
    Delete,
    /// The flag belongs in this list.
    MoveFlag(String),
    /// These keys of the section belong in `joinConfiguration`, and the section goes.
    MoveToJoin(Vec<String>),
}

const DELETIONS: [&str; 6] =
    ["remove it", "delete it", "delete the flag", "remove the flag", "take it off the list", "delete the document"];

fn advice(help: &str) -> Option<Advice> {
    let quoted = |text: &str| text.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    if let Some(keys) = help.strip_prefix("move ").and_then(|rest| rest.split_once(" to `joinConfiguration`")) {
        return Some(Advice::MoveToJoin(quoted(keys.0)));
    }
    if let Some((_, list)) =
        help.split(';').next()?.split_once(": move it to ").filter(|(_, list)| list.ends_with("xtraArgs"))
    {
        return Some(Advice::MoveFlag(list.to_owned()));
    }
    if let Some(choices) = help.strip_prefix("use one of ") {
        return Some(Advice::Write(choices.split(", ").map(str::to_owned).collect()));
    }
    let ends = ["; ", ", or ", ", unless ", " (", " until ", "?"].iter().filter_map(|end| help.find(end));
    let first = help.get(..ends.min().unwrap_or(help.len()))?;
    if DELETIONS.contains(&first.split(": ").next()?) {
        return Some(Advice::Delete);
    }
    let starts = ["did you mean ", "write ", "use ", "make it a ", "make it an ", "set it to "];
    let word = starts.iter().find_map(|start| first.strip_prefix(start))?;
    // Of `key: value`, the finding stands on the value.
    let word = word.strip_prefix('`').and_then(|pair| pair.split_once(": ")).map_or(word, |(_, value)| value);
    let is_a_form = word.contains(' ') || word == "it" || word.starts_with("GROUP/");
    (!is_a_form).then(|| Advice::Write(vec![word.trim_matches(['`', '"']).to_owned()]))
}

fn documents(source: &Arc<Source>) -> Vec<Node> {
    kubewright_yaml::parse(source).documents.into_iter().map(|document| document.root).collect()
}

fn text_of(documents: &[Node]) -> String {
    documents.iter().map(|root| format!("{}\n", root.to_json())).collect::<Vec<_>>().join("---\n")
}

fn holds(node: &Node, place: &Range<usize>) -> bool {
    let is_in = |range: Range<usize>| range.contains(&place.start);
    match &node.value {
        Value::Map(entries) => entries.iter().any(|entry| is_in(entry.key_span.range()) || holds(&entry.value, place)),
        Value::List(items) => items.iter().any(|item| holds(item, place)),
        _ => is_in(node.span.range()),
    }
}

/// Takes out the setting at `place`: an entry of a comma list, a whole flag, an item or a key. It gives what it took.
fn take(node: &mut Node, finding: &Finding) -> Option<(String, Node)> {
    let (place, word) = (finding.span.range(), finding.span.text());
    let is_whole = |node: &Node| match &node.value {
        Value::String(text) => !text.contains([',', '\n']) || text == word.trim_matches(['"', '\'']),
        Value::Map(_) | Value::List(_) => false,
        _ => true,
    };
    let span = node.span.clone();
    match &mut node.value {
        Value::String(text) if !text.contains('\n') => {
            *text = text.split(',').filter(|entry| !entry.contains(word)).collect::<Vec<_>>().join(",");
            Some((String::new(), Node { value: Value::Null, span }))
        }
        Value::List(items) => {
            let at = items.iter().position(|item| holds(item, &place))?;
            let item = &mut items[at];
            match item.get("name").zip(item.get("value")) {
                Some((name, value)) if holds(name, &place) || is_whole(value) => {
                    let flag = (name.as_str()?.to_owned(), value.clone());
                    items.remove(at);
                    Some(flag)
                }
                _ if is_whole(item) => Some((String::new(), items.remove(at))),
                _ => take(item, finding),
            }
        }
        Value::Map(entries) => {
            let at = entries
                .iter()
                .position(|entry| entry.key_span.range().contains(&place.start) || holds(&entry.value, &place))?;
            let entry = &mut entries[at];
            if holds(&entry.value, &place) && !is_whole(&entry.value) {
                return take(&mut entry.value, finding);
            }
            let entry = entries.remove(at);
            Some((entry.key, entry.value))
        }
        _ => None,
    }
}

/// Each edit that following the advice can be.
fn follow(advice: &Advice, finding: &Finding) -> Option<Vec<Edit>> {
    let source = finding.span.source();
    // A fault in a file of the node is reported at the flag that leads there.
    let in_file = finding.related.iter().map(|related| &related.span).find(|span| span.file() != source.name());
    if let Advice::Write(words) = advice {
        let span = in_file.unwrap_or(&finding.span);
        // A field that is not written is reported at its neighbour.
        let is_key = span.source().text().get(span.range().end..).is_some_and(|rest| rest.starts_with(':'));
        let is_about_a_value = finding.help.as_ref().is_some_and(|help| help.starts_with("use "));
        if is_key && is_about_a_value || finding.message.contains(" is missing") {
            return None;
        }
        let quote =
            span.text().chars().next().filter(|first| "\"'".contains(*first)).map(String::from).unwrap_or_default();
        let written = |word: &String| {
            // Bare, `*` would start an alias.
            let quote = if quote.is_empty() && word.starts_with('*') { "'" } else { &quote };
            Edit { span: span.clone(), replacement: format!("{quote}{word}{quote}") }
        };
        return Some(words.iter().map(written).collect());
    }
    if in_file.is_some() {
        return None;
    }
    let rewritten = |documents: &[Node]| {
        Some(vec![Edit { span: source.span(0..source.text().len()), replacement: text_of(documents) }])
    };
    let mut documents = documents(source);
    let at = documents.iter().position(|root| holds(root, &finding.span.range()))?;
    if documents[at].get("kind").is_some_and(|kind| kind.span == finding.span) {
        documents.remove(at);
        return rewritten(&documents);
    }
    let (name, mut value) = take(&mut documents[at], finding)?;
    match advice {
        Advice::MoveFlag(list) => {
            let kind = if list.starts_with("nodeRegistration") { "InitConfiguration" } else { "ClusterConfiguration" };
            let api_version = documents[at].get("apiVersion")?.to_json();
            let is_home = |root: &Node| root.get("kind").and_then(Node::as_str) == Some(kind);
            if !documents.iter().any(is_home) {
                documents
                    .push(Node::from_json(&serde_json::json!({"apiVersion": api_version, "kind": kind}), &value.span));
            }
            let home = documents.iter_mut().find(|root| is_home(root))?;
            if api_version == "kubeadm.k8s.io/v1beta4" {
                let item = Node::from_json(&serde_json::json!({"name": name, "value": value.to_json()}), &value.span);
                home.set(format!("{list}[{}]", home.at(list.as_str()).map_or(0, |flags| flags.items().len())), item);
            } else {
                home.set(format!("{list}.{name}"), value);
            }
        }
        Advice::MoveToJoin(keys) => {
            for key in keys {
                documents[at].set(format!("spec.template.spec.joinConfiguration.{key}"), value.remove(key)?.value);
            }
        }
        Advice::Write(_) | Advice::Delete => {}
    }
    rewritten(&documents)
}

/// Each error's rule and message, without the positions in lists, which a deletion moves.
fn errors(findings: &[Finding]) -> BTreeSet<String> {
    let unnumbered = |message: &str| message.split(['[', ']']).step_by(2).collect::<String>();
    let errors = findings.iter().filter(|finding| finding.is_error());
    errors.map(|error| format!("{}: {}", error.rule, unnumbered(&error.message))).collect()
}

#[test]
fn following_a_findings_help_gives_no_other_error() {
    let (mut followed, mut faults) = (0, Vec::new());
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        // A deletion writes the file anew without its comments, and so without those that silence a finding.
        for example in Example::all(&text).filter(|example| !example.source.text().contains("# kubewright: ignore")) {
            let options = example.options();
            let findings = check(&example.source, &options);
            let before = errors(&findings);
            // A repair is the help, made by the program, and the fixtures try each.
            let own = findings
                .iter()
                .filter(|finding| Arc::ptr_eq(finding.span.source(), &example.source) && finding.fix.is_empty());
            for finding in own {
                let help = finding.help.as_deref().unwrap_or_default();
                let Some(edits) = advice(help).and_then(|advice| follow(&advice, finding)) else { continue };
                followed += 1;
                let edited = edits.iter().map(|edit| example.edited(edit));
                let after = edited.flat_map(|edited| errors(&check(&edited.source, &edited.options())));
                let new = after.filter(|error| !before.contains(error));
                faults
                    .extend(new.map(|error| format!("{} ({}): \"{help}\" gives {error}", finding.rule, example.title)));
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
    assert!(followed >= 70, "only {followed} were understood");
}
