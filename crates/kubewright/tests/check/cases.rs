//! Faulty configs after public bug reports. `tests/cases/README.md` describes them.

use std::path::Path;

use serde_json::Value;

use crate::run;

/// What is wrong with the findings of one case, if anything.
fn shortfall(case: &Path) -> Option<String> {
    let spec: Value = serde_json::from_slice(&std::fs::read(case.join("case.json")).unwrap()).unwrap();
    let (args, expect) = (spec["args"].as_array().unwrap(), &spec["expect"]);
    let findings = |file| {
        let words = ["check", "--output", "json", file].into_iter().chain(args.iter().filter_map(Value::as_str));
        run(case, &words.collect::<Vec<_>>(), "").findings()
    };
    let is_hit = |found: &Value| {
        let mut places = std::iter::once(found).chain(found["related"].as_array().unwrap());
        let is_there = |place: &Value| {
            place["file"] == "input.yaml" && expect["lines"].as_array().unwrap().contains(&place["line"])
        };
        let text = format!("{} {}", found["message"], found["help"]);
        let names_it = expect["mentions"].as_array().unwrap().iter().all(|word| text.contains(word.as_str().unwrap()));
        found["severity"] == expect["severity"] && places.any(is_there) && names_it
    };
    let Some(hit) = findings("input.yaml").into_iter().find(is_hit) else {
        return Some(format!("{}: missed {expect}", case.display()));
    };
    let is_alarm =
        |found: &Value| found["severity"] == "error" || found["severity"] == "warning" && found["rule"] == hit["rule"];
    findings("fixed.yaml").into_iter().find(is_alarm).map(|alarm| format!("{}: false alarm {alarm}", case.display()))
}

#[test]
fn each_reported_fault_is_found_and_its_corrected_twin_passes() {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").read_dir().unwrap();
    let cases: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!cases.is_empty());
    let shortfalls: Vec<_> = cases.iter().filter_map(|case| shortfall(case)).collect();
    assert!(shortfalls.is_empty(), "{}", shortfalls.join("\n"));
}
