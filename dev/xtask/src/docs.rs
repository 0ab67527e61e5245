//! The references of rules and commands, made from the text that `kubewright explain` and `--help` print.

use std::process::Command;

use anyhow::{Context, Result};
use kubewright_check::{FAMILIES, Family, OnNode, Rule};
use kubewright_lab::Output;

use crate::workspace::{self, Binary};

const INTRODUCTION: &str = "\
# Rules

<!-- Written by `cargo xtask docs`. Change a rule's text in crates/check/src/rules. -->

`kubewright explain RULE` prints the same text. [check.md](check.md) has the severities and how to silence a rule.

The commands that change a node run these rules first. The column \"On a node\" says what an error does there:

| On a node | Meaning |
|---|---|
| stops | It stops kubewright, unless that runs under the name `kubeadm` |
| always stops | It stops the command under either name, as it stops kubeadm |
| repaired | kubewright makes the repair and says so |
| nothing | kubewright handles that input itself, or it never reaches a node |
| refused | `plan`, `apply`, `upgrade` or `rollback` meets it on a running cluster, and changes nothing |
";

pub fn run(binary: &Binary) -> Result<()> {
    let commands =
        Output::capture(Command::new(binary.debug()?).args(["manual", "--markdown"]), "manual", b"")?.ok()?;
    [("docs/rules.md", reference()), ("docs/commands.md", commands)].into_iter().try_for_each(|(page, text)| {
        std::fs::write(workspace::root()?.join(page), text).with_context(|| format!("cannot write {page}"))
    })
}

fn reference() -> String {
    FAMILIES.iter().map(chapter).fold(INTRODUCTION.to_owned(), |text, chapter| text + &chapter)
}

fn chapter(family: &Family) -> String {
    let rows: String = family.rules.iter().map(row).collect();
    let pages: String =
        family.rules.iter().map(|rule| format!("\n### {}\n\n{}\n", rule.name, rule.explanation)).collect();
    format!("\n## {}\n\n| Rule | Finds | On a node |\n|---|---|---|\n{rows}{pages}", family.title)
}

fn row(Rule { name, summary, on_node, .. }: &Rule) -> String {
    let effect = match on_node {
        OnNode::Stops => "stops",
        OnNode::StopsStock => "always stops",
        OnNode::Repaired => "repaired",
        OnNode::Handled => "nothing",
        OnNode::Refuses => "refused",
    };
    format!("| [{name}](#{name}) | {} | {effect} |\n", summary.replace('|', "\\|"))
}

#[test]
fn the_rule_reference_is_current() {
    assert!(include_str!("../../../docs/rules.md") == reference(), "run `cargo xtask docs`");
}
