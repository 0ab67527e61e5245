//! The flags of a Kubernetes component: types from its help, and hidden flags from the list that it logs.

use kubewright_catalog::table::Topic;

use crate::program::{Program, is_name_char};
use crate::{Error, Facts};

/// One flag's entry in a help text.
pub struct Entry<'a> {
    pub name: &'a str,
    type_word: &'a str,
    /// Its description, continuation lines included.
    pub text: String,
}

pub fn measure(program: &Program, help: &str, facts: &mut Facts) -> Result<(), Error> {
    let scope = program.component.name();
    let log = program.run(&[&["--v=1"], program.doomed()].concat())?;
    let logged: Vec<_> = log.lines().filter_map(|line| line.split_once("FLAG: --")?.1.split_once('=')).collect();
    if logged.is_empty() {
        return Err(program.unexpected("its flags", &log));
    }
    let entries = entries(help);
    for entry in &entries {
        facts.insert(Topic::Flags, scope, entry.name, entry.value());
    }
    for (name, default) in logged {
        if !entries.iter().any(|entry| entry.name == name) {
            facts.insert(Topic::Flags, scope, name, format!("{} deprecated", type_of_default(default)));
        }
    }
    Ok(())
}

/// The flags in pflag's help layout.
pub fn entries(help: &str) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry> = Vec::new();
    for line in help.lines() {
        match (Entry::start(line), entries.last_mut()) {
            (Some(entry), _) => entries.push(entry),
            (None, Some(last)) if line.starts_with("        ") => last.text.extend(["\n", line.trim()]),
            (None, _) => {}
        }
    }
    entries
}

/// The description of one flag; empty if the help lacks it.
pub fn description(help: &str, name: &str) -> String {
    entries(help).into_iter().find(|entry| entry.name == name).map(|entry| entry.text).unwrap_or_default()
}

impl<'a> Entry<'a> {
    fn start(line: &'a str) -> Option<Self> {
        let (indent, rest) = line.split_once("--")?;
        if indent != "      " && !(indent.len() == 6 && indent.starts_with("  -")) {
            return None;
        }
        let (head, text) = rest.split_once("  ").unwrap_or((rest, ""));
        let (name, type_word) = head.split_at_checked(head.find(|c| !is_name_char(c)).unwrap_or(head.len()))?;
        Some(Self { name, type_word: type_word.trim(), text: text.trim().into() })
    }

    fn value(&self) -> String {
        let value_type = match self.type_word {
            "" => "bool",
            "int" => "int64",
            "uint" => "uint64",
            "Level" => "int32",
            "float" | "float32" => "float",
            "strings" | "stringArray" | "namedCertKey" => "list",
            "mapStringString" | "mapStringBool" | "stringToString" => "map",
            word @ ("string" | "duration" | "ip" | "int32" | "uint32" | "int16" | "uint16") => word,
            _ => "other",
        };
        if self.text.contains("DEPRECATED:") { format!("{value_type} deprecated") } else { value_type.into() }
    }
}

/// Help leaves a hidden flag out, but its default gives some types away.
fn type_of_default(quoted: &str) -> &'static str {
    let default = quoted.trim().trim_matches('"');
    if matches!(default, "true" | "false") {
        "bool"
    } else if default.starts_with(|c: char| c.is_ascii_digit()) && default.ends_with('s') {
        "duration"
    } else {
        "other"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn help_entries_give_names_types_and_whole_descriptions() {
        let help = "Flags:\n  -v, --v Level   verbosity\n      --quiet      be quiet (DEPRECATED: no effect)\n      \
                    --gates mapStringBool   Options:\n          A=true|false\n          --not-a-flag here\n      \
                    --version version[=true]   print";
        let entries = entries(help);
        let seen: Vec<_> = entries.iter().map(|entry| format!("{} {}", entry.name, entry.value())).collect();
        assert_eq!(seen, ["v int32", "quiet bool deprecated", "gates map", "version other"]);
        assert_eq!(description(help, "gates"), "Options:\nA=true|false\n--not-a-flag here");
    }
}
