//! Every subcommand and flag in real kubeadm's `--help` is one that kubewright has, or that
//! `docs/compatibility.md` lists with a reason.

use std::collections::BTreeSet;

use kubewright_acceptance::*;

const PAGE: &str = include_str!("../../../../docs/compatibility.md");

/// The first column of the page's table of what is refused, such as `init --x`.
fn refused() -> BTreeSet<&'static str> {
    let section = PAGE.split("\n## ").find(|section| section.starts_with("Refused")).unwrap_or_default();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` | "));
    rows.filter(|(_, reason)| reason.split_whitespace().count() > 3).map(|(name, _)| name).collect()
}

/// The names under `Available Commands:` or `Commands:`, or a positional's possible values.
fn subcommands(help: &str) -> Vec<&str> {
    let is_heading = |line: &&str| line.ends_with("Commands:") || line.trim() == "Possible values:";
    let entries = help.lines().skip_while(|line| !is_heading(line)).skip(1).take_while(|line| !line.trim().is_empty());
    entries.filter_map(|line| line.split([' ', ':']).find(|word| !matches!(*word, "" | "-"))).collect()
}

/// The short and long names at the start of each flag's line.
fn flags(help: &str) -> BTreeSet<&str> {
    let lines = help.lines().skip_while(|line| !line.starts_with("Usage:"));
    let lines = lines.filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    let names = lines.flat_map(|line| line.split_whitespace().take(2).filter(|word| word.starts_with('-')));
    names.filter_map(|name| name.split([',', '[', '=']).next()).collect()
}

struct Walk<'a> {
    machine: &'a Machine,
    commands: usize,
    lacking: Vec<String>,
}

impl Walk<'_> {
    fn run(&self, tool: Tool, words: &[&str]) -> Result<Output> {
        self.machine.run(&[&[tool.program()], words, &["--help"]].concat(), "")
    }

    /// `ours` is kubewright's help for `path`.
    fn visit(&mut self, path: &[&str], ours: &str) -> Result<()> {
        let theirs = self.run(Tool::Stock, path)?.ok()?;
        self.commands += 1;
        for flag in flags(&theirs).difference(&flags(ours)) {
            // A flag that is accepted but not shown in the help is an alias, or is refused by name when it runs.
            let is_hidden = !self.run(Tool::DropIn, &[path, &[flag]].concat())?.mentions("unexpected argument");
            if !is_hidden || !PAGE.contains(&format!("{flag}`")) {
                self.lacking.push([path, &[flag]].concat().join(" "));
            }
        }
        for name in subcommands(&theirs).into_iter().filter(|name| *name != "help") {
            let below = [path, &[name]].concat();
            let help = self.run(Tool::DropIn, &below)?;
            let is_alias = help.succeeded() && help.stdout != ours;
            if subcommands(ours).contains(&name) || is_alias {
                self.visit(&below, &help.ok()?)?;
            } else {
                self.lacking.push(below.join(" "));
            }
        }
        Ok(())
    }
}

#[test]
#[ignore = "needs root"]
fn kubeadms_help_tree_is_covered() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    let mut walk = Walk { machine: &machine, commands: 0, lacking: Vec::new() };
    walk.visit(&[], &machine.sh(&format!("{DROP_IN} --help"))?)?;
    let refused = refused();
    let unlisted: Vec<_> = walk.lacking.iter().filter(|name| !refused.contains(name.as_str())).collect();
    assert!(unlisted.is_empty(), "neither in kubewright nor in docs/compatibility.md: {unlisted:#?}");
    assert!(walk.commands > 120, "only {} commands were walked", walk.commands);
    Ok(())
}
