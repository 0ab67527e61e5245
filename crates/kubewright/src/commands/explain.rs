//! `explain`: a rule's page of the manual.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use kubewright_check::{FAMILIES, rule, rules};
use kubewright_finding::nearest;
use kubewright_model::Reporter;

use crate::cli::{Invocation, Run};

#[derive(clap::Args)]
pub struct Explain {
    /// The name in a finding's brackets. Without one, every rule is listed
    rule: Option<String>,
}

impl Run for Explain {
    fn run(self, invocation: &Invocation<'_>) -> Result<ExitCode> {
        invocation.terminal.output(&self.rule.as_deref().map_or_else(|| Ok(listing()), page)?);
        Ok(ExitCode::SUCCESS)
    }
}

fn page(name: &str) -> Result<String> {
    let rule = rule(name).ok_or_else(|| match nearest(name, rules().map(|rule| rule.name)) {
        Some(meant) => anyhow!("there is no rule {name}; did you mean {meant}?"),
        None => anyhow!("there is no rule {name}; `kubewright explain` lists them"),
    })?;
    Ok(format!("{name}: {}\n\n{}\n\n{}\n", rule.summary, rule.explanation, rule.on_node.describe()))
}

fn listing() -> String {
    let width = rules().map(|rule| rule.name.len()).max().unwrap_or_default();
    let chapters = FAMILIES.iter().map(|family| {
        let lines = family.rules.iter().map(|rule| format!("  {:width$}  {}\n", rule.name, rule.summary));
        format!("{}\n{}", family.title, lines.collect::<String>())
    });
    chapters.collect::<Vec<_>>().join("\n")
}
