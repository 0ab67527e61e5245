//! Any text is read or refused, plain or as a template. Every node has a place, and can be edited without a panic.
#![no_main]

use kubewright_finding::Source;
use kubewright_yaml::{Node, edit, parse, parse_embedded_template, parse_template};
use serde_json::json;

/// Aliases can make a small text a large tree, and each edit reads the text again.
const VISITS: usize = 40;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let source = Source::new("input", text);
    for parsed in [parse(&source), parse_template(&source).parsed] {
        parsed.errors.iter().for_each(|error| _ = error.span.to_string());
        let mut waiting: Vec<&Node> = parsed.documents.iter().map(|document| &document.root).collect();
        waiting.iter().for_each(|root| _ = root.to_json());
        for _ in 0..VISITS {
            let Some(node) = waiting.pop() else { break };
            visit(node, text);
            waiting.extend(node.items().iter().chain(node.entries().iter().map(|entry| &entry.value)));
        }
    }
});

fn visit(node: &Node, text: &str) {
    assert_eq!(text.get(node.span.range()), Some(node.span.text()));
    if node.as_str().is_some() {
        parse_embedded_template(node).parsed.documents.iter().for_each(|document| _ = document.root.span.to_string());
    }
    let first = node.entries().first();
    let edits = [
        edit::replace_scalar(node, &json!("on")),
        edit::remove_item(node, 0),
        edit::append_item(node, &json!({"a": 1})),
        edit::add_entry(node, "a.b", &json!([1])),
        first.and_then(|entry| edit::rename_key(entry, "key")),
        first.and_then(|entry| edit::remove_entry(node, &entry.key)),
    ];
    edits.iter().flatten().for_each(|change| _ = edit::apply(text, [change]));
}
