//! The repairs in the rules' fixtures, put to stock kubeadm.

use std::collections::btree_map::{BTreeMap, Entry};
use std::path::Path;

use kubewright_acceptance::*;

use super::{INPUT, errors};

/// One example of a rule's fixture; `crates/check/tests/check/fixtures.rs` describes the format.
struct Example {
    title: String,
    input: String,
    files: Vec<(String, String)>,
}

fn examples() -> Result<Vec<Example>> {
    let mut examples = Vec::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crates/check/fixtures").read_dir()? {
        let path = entry?.path();
        for example in format!("\n{}", std::fs::read_to_string(&path)?).split("\n=== ").skip(1) {
            let mut parts = example.split("\n+++ ").map(|part| part.split_once('\n').unwrap_or((part, "")));
            let (title, marked) = parts.next().unwrap_or_default();
            let input = marked.trim_end().lines().map(|line| format!("{}\n", line.split(" #~").next().unwrap_or(line)));
            let files =
                parts.filter(|(name, _)| name.starts_with('/')).map(|(name, text)| (name.to_owned(), text.to_owned()));
            examples.push(Example {
                title: format!("{}: {title}", path.display()),
                input: input.collect(),
                files: files.collect(),
            });
        }
    }
    Ok(examples)
}

impl Example {
    /// Whether `--fix` changes it. Most have no repair, and asking here is quicker than in a sandbox.
    fn has_repair(&self) -> Result<bool> {
        let mut command = std::process::Command::new(built_program("kubewright")?);
        let version = self.release().unwrap_or(Release::NEWEST).tag();
        command.args(["check", "--fix", "-", "--kubernetes-version", &version]);
        Ok(Output::capture(&mut command, "kubewright check", self.input.as_bytes())?.stdout != self.input)
    }

    /// The release to try it at, if it is a plain kubeadm file of a release that the lab has.
    fn release(&self) -> Option<Release> {
        let is_plain = self.input.lines().any(|line| line.starts_with("apiVersion: kubeadm.k8s.io/"));
        let version =
            self.title.split("--kubernetes-version ").nth(1).or(self.input.split("kubernetesVersion: ").nth(1));
        let is_named = |release: &Release| {
            version.is_none_or(|text| text.trim_start_matches('v').starts_with(&format!("1.{}.", release.minor)))
        };
        Release::ALL
            .into_iter()
            .rfind(is_named)
            .filter(|_| is_plain && !self.input.contains(['$', '<']) && !self.input.contains("{{"))
    }

    /// Without a version, kubeadm would ask the network for one.
    fn versioned_input(&self, release: Release) -> String {
        let kind = "\nkind: ClusterConfiguration\n";
        let versioned = format!("{kind}kubernetesVersion: {}\n", release.tag());
        if self.input.contains("kubernetesVersion")
            || !self.input.contains("ClusterConfiguration") && !self.input.contains("InitConfiguration")
        {
            self.input.clone()
        } else if self.input.contains(kind) {
            self.input.replace(kind, &versioned)
        } else {
            format!("{}---\napiVersion: kubeadm.k8s.io/v1beta3{versioned}", self.input)
        }
    }

    /// Puts `text` and the example's files on the machine, and gives the flags with which `check` sees those files.
    fn write(&self, machine: &Machine, text: &str) -> Result<&'static str> {
        machine.write(INPUT, text)?;
        if self.files.is_empty() {
            return Ok("");
        }
        machine.sh("rm -rf /root/disk && mkdir /root/disk")?;
        for (name, text) in self.files.iter().filter(|(name, _)| !name.ends_with('/') && !name.contains(" -> ")) {
            machine.write(&format!("/root/disk{name}"), text)?;
        }
        Ok("--root /root/disk")
    }
}

#[test]
#[ignore = "needs root"]
fn repairs_converge_and_kubeadm_accepts_them() -> Result<()> {
    let (mut machines, mut accepted, mut faults) = (BTreeMap::new(), 0, Vec::new());
    for example in examples()? {
        let Some(release) = example.release() else { continue };
        if !example.has_repair()? {
            continue;
        }
        let machine = match machines.entry(release.minor) {
            Entry::Occupied(started) => started.into_mut(),
            Entry::Vacant(place) => place.insert(sandbox(release)?),
        };
        let args =
            format!("--kubernetes-version {release} {}", example.write(machine, &example.versioned_input(release))?);
        errors(machine, &format!("--fix {args}"))?;
        let once = machine.read(INPUT)?;
        let left = errors(machine, &format!("--fix {args}"))?;
        ensure!(machine.read(INPUT)? == once, "{}: a second --fix changed more", example.title);
        if left.is_empty() {
            match machine.sh(&format!("kubeadm config validate --config {INPUT}")) {
                Ok(_) => accepted += 1,
                Err(error) => faults.push(format!("{}\n{once}{error:#}", example.title)),
            }
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n\n"));
    ensure!(accepted >= 10, "only {accepted} repairs were put to kubeadm");
    Ok(())
}
