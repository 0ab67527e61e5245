//! The layers of `docs/architecture.md`, as tests: which crate may import which, and no cycle between modules.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use kubewright_lab::Output;
use regex_lite::Regex;
use serde_json::Value;

use crate::workspace;

/// Every crate below them may import these.
const OPEN: [&str; 6] = ["finding", "yaml", "catalog", "config", "mask", "pki"];
/// Each crate, and what it may import besides. That holds for whoever may import it in turn.
const LAYERS: [(&str, &[&str]); 16] = [
    ("gce-conf", &[]),
    ("images", &[]),
    ("measure", &[]),
    ("pv-labeler", &["gce-conf"]),
    ("render", &[]),
    ("check", &["render", "gce-conf"]),
    ("lsp", &["check"]),
    ("model", &["render"]),
    ("planner", &["model", "check"]),
    ("executor", &["model"]),
    ("host", &["model"]),
    ("backup", &["model"]),
    ("fleet", &["planner", "backup"]),
    ("agent", &["planner", "executor", "fleet", "host"]),
    ("bootstrap", &["agent"]),
    ("remote", &["bootstrap"]),
];
/// The crates from `finding` to `render` spread one type's methods over their modules, so those have no order.
const ORDERED: [&str; 8] = ["model", "planner", "executor", "host", "fleet", "agent", "bootstrap", "remote"];

fn may_import(user: &str, used: &str) -> bool {
    let below = LAYERS.iter().filter(|(name, _)| *name == user).flat_map(|(_, below)| *below);
    OPEN.contains(&used) || below.into_iter().any(|next| *next == used || may_import(next, used))
}

#[test]
fn each_crate_imports_only_the_layers_below_it() {
    let mut command = workspace::cargo("metadata --no-deps --format-version 1");
    let metadata = Output::capture(&mut command, "cargo metadata", b"").unwrap().json().unwrap();
    let short = |package: &Value| Some(package["name"].as_str()?.strip_prefix("kubewright-")?.to_owned());
    let (products, mut seen) = (workspace::root().unwrap().join("crates"), 0);
    let is_product = |package: &&Value| products.join(short(package).unwrap_or("kubewright".into())).is_dir();
    for package in metadata["packages"].as_array().unwrap().iter().filter(|it| it["name"] != "xtask").filter(is_product)
    {
        let needed = package["dependencies"].as_array().unwrap().iter().filter(|it| it["kind"].is_null());
        for used in needed.filter_map(short) {
            assert!(products.join(&used).is_dir(), "{} imports {used}, which is for development", package["name"]);
            assert!(short(package).is_none_or(|user| may_import(&user, &used)), "{} imports {used}", package["name"]);
            seen += 1;
        }
    }
    assert!(seen > LAYERS.len());
}

/// For each top module of a crate, the others that its code names, directly or through the root's re-exports.
fn module_imports(name: &str) -> BTreeMap<String, BTreeSet<String>> {
    let folder = workspace::root().unwrap().join("crates").join(name).join("src");
    let (path, word) = (Regex::new(r"crate::(\{[^;]*|\w+)").unwrap(), Regex::new(r"\w+").unwrap());
    let (root, mut owners) = (fs::read_to_string(folder.join("lib.rs")).unwrap(), BTreeMap::new());
    for line in Regex::new(r"(?:mod|pub use) (\w+)([^;]*);").unwrap().captures_iter(&root) {
        let names = word.find_iter(&line[2]).map(|name| name.as_str()).chain([&line[1]]);
        owners.extend(names.map(|name| (name.to_owned(), line[1].to_owned())));
    }
    let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
    for file in walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path()) {
        let own = file.strip_prefix(&folder).unwrap().with_extension("");
        if file.extension().is_none_or(|it| it != "rs") || own.ends_with("tests") || own.ends_with("samples") {
            continue;
        }
        let (own, text) = (own.iter().next().unwrap().to_string_lossy(), fs::read_to_string(&file).unwrap());
        let code = text.lines().take_while(|line| *line != "mod tests {").filter(|line| !line.contains("//"));
        let code: String = code.collect();
        let named = path.find_iter(&code).flat_map(|path| word.find_iter(path.as_str()));
        let used = named.filter_map(|name| owners.get(name.as_str())).filter(|used| **used != own);
        imports.entry(own.to_string()).or_default().extend(used.cloned());
    }
    imports
}

#[test]
fn no_modules_form_a_cycle() {
    let mut cycles = Vec::new();
    for name in ORDERED {
        let mut left = module_imports(name);
        assert!(left.values().any(|used| !used.is_empty()), "no import was found in {name}");
        // Whatever imports none of the others that are left, or is imported by none, is in no cycle.
        while let Some(free) = left.keys().find(|module| {
            left[*module].iter().all(|used| !left.contains_key(used))
                || left.values().all(|used| !used.contains(*module))
        }) {
            left.remove(&free.clone());
        }
        cycles.extend((!left.is_empty()).then(|| format!("{name}: {left:?}")));
    }
    assert!(cycles.is_empty(), "{}", cycles.join("\n"));
}
