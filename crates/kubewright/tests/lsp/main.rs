//! `lsp`, spoken to as an editor does.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod actions;
mod findings;
mod project;
mod protocol;

use std::process::Command;

use kubewright_editor_standin::Editor;
use serde_json::{Value, json};

const URI: &str = "untitled:cluster.yaml";

/// Its one error is on line 3, after two characters that UTF-8 and UTF-16 count differently.
const FAULTY: &str = "\
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.33.4 # für später 🚀
networking: {dnsDomain: cluster.local, 'é🚀': , podsubnet: 10.244.0.0/16}
";

fn kubewright(word: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubewright"));
    command.arg(word);
    command
}

fn editor() -> Editor {
    Editor::start(&mut kubewright("lsp")).unwrap().initialize(&json!({})).unwrap()
}

/// What is shown once the server has caught up, which it does before it answers anything.
fn settled(editor: &mut Editor, uri: &str) -> Option<Vec<Value>> {
    editor.ask("hover", uri, (usize::MAX, 0)).unwrap();
    editor.shown(uri)
}

fn diagnostics(editor: &mut Editor, uri: &str, text: &str) -> Vec<Value> {
    editor.write(uri, text).unwrap();
    settled(editor, uri).unwrap_or_default()
}

/// The bytes of a range, counted as an editor counts.
fn bytes(text: &str, range: &Value) -> std::ops::Range<usize> {
    let offset = |position: &Value| {
        let number = |key: &str| position[key].as_u64().unwrap() as usize;
        let start: usize = text.split_inclusive('\n').take(number("line")).map(str::len).sum();
        let units: Vec<_> = text[start..].encode_utf16().take(number("character")).collect();
        start + String::from_utf16(&units).unwrap().len()
    };
    offset(&range["start"])..offset(&range["end"])
}

fn edited(text: &str, edit: &Value) -> String {
    let mut text = text.to_owned();
    text.replace_range(bytes(&text, &edit["range"]), edit["newText"].as_str().unwrap());
    text
}

/// The inputs of the cases that `check` is tested on.
fn cases() -> Vec<std::path::PathBuf> {
    let folders = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap();
    let inputs = folders.map(|folder| folder.unwrap().path().join("input.yaml"));
    let inputs: Vec<_> = inputs.filter(|input| input.is_file()).collect();
    assert!(inputs.len() > 60);
    inputs
}
