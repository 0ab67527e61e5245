//! `check` and `explain`, run as users run them.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod adoption;
mod cases;
mod examined;
mod inputs;
mod inventory;
mod overlays;
mod reports;
mod together;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

/// A config whose one error, on line 5, `--fix` repairs.
const FAULTY: &str = "\
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.33.4 # für später 🚀
networking:
  podsubnet:   10.244.0.0/16   # as planned
";

struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    fn findings(&self) -> Vec<Value> {
        serde_json::from_str::<Value>(&self.stdout).unwrap()["findings"].as_array().unwrap().clone()
    }

    /// Each finding as `file:line rule`.
    fn places(&self) -> Vec<String> {
        let place = |found: &Value| format!("{}:{} {}", found["file"], found["line"], found["rule"]).replace('"', "");
        self.findings().iter().map(place).collect()
    }
}

fn run(folder: &Path, words: &[&str], input: &str) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubewright"));
    command.args(words).current_dir(folder).env_remove("CLICOLOR_FORCE");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// Checks a text on standard input.
fn check_text(words: &[&str], text: &str) -> Run {
    run(Path::new("/"), &[&["check", "-"], words].concat(), text)
}

/// The places of what `check` finds in a folder.
fn places_in(folder: &Path, words: &[&str]) -> Vec<String> {
    let result = run(folder, &[&["check", "-o", "json"], words].concat(), "");
    assert!(result.code < 2, "{}", result.stderr);
    result.places()
}

fn folder_of(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}
