//! kubeadm's own validation, as findings.

mod cluster;
mod gates;
mod node;
mod subnets;
mod tokens;

use kubewright_catalog::Release;
use kubewright_finding::Finding;
use kubewright_yaml::Path;

use crate::{Arg, Doc, Documents, rule};

/// Everything that `release`'s kubeadm would refuse in the documents.
///
/// Unknown values are passed over, and so are those that are still to be taken from the node.
pub fn validate(documents: &Documents, release: Release) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(doc) = &documents.cluster {
        cluster::validate(&mut Validator { doc, findings: &mut findings }, release);
    }
    if let Some(doc) = &documents.init {
        node::validate_init(&mut Validator { doc, findings: &mut findings });
    }
    if let Some(doc) = &documents.join {
        node::validate_join(&mut Validator { doc, findings: &mut findings });
    }
    if let Some(doc) = &documents.reset {
        node::validate_reset(&mut Validator { doc, findings: &mut findings });
    }
    if let Some(doc) = &documents.upgrade {
        node::validate_upgrade(&mut Validator { doc, findings: &mut findings });
    }
    findings
}

const REFUSED: &str = "kubeadm refuses the config";

struct Validator<'a, T> {
    doc: &'a Doc<T>,
    findings: &'a mut Vec<Finding>,
}

impl<T> Validator<'_, T> {
    /// Reports that the value at `path` has a `problem`, which reads on from its name.
    fn refuse(&mut self, path: impl Into<Path>, problem: impl AsRef<str>, help: impl Into<String>) {
        self.report(path.into(), problem.as_ref(), REFUSED, help.into());
    }

    fn report(&mut self, path: Path, problem: &str, effect: &str, help: String) {
        if !self.doc.is_unknown(&path) {
            let finding = Finding::error(rule::INVALID_VALUE, self.doc.span(&path), format!("`{path}` {problem}"));
            self.findings.push(finding.label(effect).help(help));
        }
    }

    fn absolute(&mut self, path: &str, value: &str) {
        if !value.is_empty() && !value.starts_with('/') {
            self.refuse(path, format!("is not an absolute path: {value}"), "start it with /");
        }
    }

    fn one_of(&mut self, path: impl Into<Path>, value: &str, allowed: &[&str]) {
        if !allowed.contains(&value) {
            self.refuse(path, format!("cannot be `{value}`"), format!("use one of {}", allowed.join(", ")));
        }
    }

    fn flags(&mut self, path: &str, flags: &[Arg]) {
        for (index, _) in flags.iter().enumerate().filter(|(_, flag)| flag.name.is_empty()) {
            self.refuse(format!("{path}[{index}].name"), "is missing", "give each flag one `name` and one `value`");
        }
    }

    fn version(&mut self, path: &str, version: &str, effect: &str) {
        if !version.is_empty() && version.parse::<crate::WantedVersion>().is_err() {
            let help = "write all three numbers, such as v1.34.3, or a label such as stable-1.34";
            self.report(path.into(), &format!("is not a version: {version}"), effect, help.into());
        }
    }
}
