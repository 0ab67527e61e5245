//! A refusal is a finding, under the name of a rule that `explain` knows.

use kubewright_check::Rule;
use kubewright_finding::{Finding, Span};

/// One that no single line of a config is to blame for.
pub fn new(rule: &Rule, message: impl Into<String>) -> Finding {
    Finding::error(rule.name, Span::unwritten("the cluster"), message)
}

/// A refusal as its user reads it.
pub fn line(refusal: &Finding) -> String {
    format!("{} [{}]", refusal.message, refusal.rule)
}

/// `heading`, with each refusal on a line below it.
pub fn listing<'a>(heading: &str, refusals: impl IntoIterator<Item = &'a Finding>) -> String {
    refusals.into_iter().fold(format!("{heading}:"), |text, refusal| format!("{text}\n  {}", line(refusal)))
}
