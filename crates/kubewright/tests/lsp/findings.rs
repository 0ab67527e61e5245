//! Findings, completion and hover, and the silence on other YAML.

use super::*;

#[test]
fn findings_come_unasked_follow_the_text_and_go_with_it() {
    let mut editor = editor();
    let mut after = |text: &str| {
        editor.write(URI, text).unwrap();
        Vec::from_iter(editor.next_diagnostics(URI).unwrap().iter().map(|found| found["code"].clone()))
    };
    let faulty = FAULTY.replace(" 'é🚀': ,", "");
    assert_eq!(after(&faulty), ["unknown-field"]);
    assert_eq!(after(&faulty.replace('}', "")), ["yaml-syntax"]);
    assert_eq!(after(&faulty.replace("podsubnet", "podSubnet")), [""; 0]);
    assert_eq!(after(&faulty), ["unknown-field"]);
    assert_eq!(editor.heard.last().unwrap().params["version"], 3);
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": URI}})).unwrap();
    assert!(editor.next_diagnostics(URI).unwrap().is_empty());
}

#[test]
fn positions_hold_in_any_script_and_with_any_line_end() {
    let mut editor = editor();
    for text in [FAULTY.to_owned(), FAULTY.replace('\n', "\r\n"), format!("\u{feff}{FAULTY}")] {
        let found = diagnostics(&mut editor, URI, &text);
        let miscased = found.iter().find(|found| found["message"].as_str().unwrap().contains("`podsubnet`")).unwrap();
        assert_eq!((&text[bytes(&text, &miscased["range"])], &miscased["severity"]), ("podsubnet", &json!(1)));

        let inside = (3, miscased["range"]["start"]["character"].as_u64().unwrap() as usize + 3);
        let items = editor.ask("completion", URI, inside).unwrap();
        let item = items.as_array().unwrap().iter().find(|item| item["label"] == "podSubnet").unwrap();
        assert_eq!(edited(&text, &item["textEdit"]), text.replace("podsubnet", "podSubnet"));

        let hover = editor.ask("hover", URI, inside).unwrap();
        assert_eq!(hover["range"], miscased["range"]);
        assert!(hover["contents"]["value"].as_str().unwrap().starts_with("**unknown-field**: "), "{hover}");
    }
}

/// Each finding as its rule, its line and its cause: by the editor, and by `check`.
fn both_views(editor: &mut Editor, path: &std::path::Path) -> [Vec<String>; 2] {
    let report = kubewright("check").args(["--output", "json"]).arg(path).output().unwrap();
    let report: Value = serde_json::from_slice(&report.stdout).unwrap();
    let report = report["findings"].as_array().unwrap();
    let shown = diagnostics(editor, &format!("file://{}", path.display()), &std::fs::read_to_string(path).unwrap());
    for (shown, reported) in shown.iter().zip(report) {
        assert!(shown["message"].as_str().unwrap().starts_with(reported["message"].as_str().unwrap()), "{shown}");
    }
    let line = |found: &Value| found["range"]["start"]["line"].as_u64().unwrap() + 1;
    [
        shown.iter().map(|found| format!("{} {}", found["code"].as_str().unwrap(), line(found))).collect(),
        report.iter().map(|found| format!("{} {}", found["rule"].as_str().unwrap(), found["line"])).collect(),
    ]
}

#[test]
fn the_findings_are_those_of_check() {
    let mut editor = editor();
    for input in cases() {
        let [shown, reported] = both_views(&mut editor, &input);
        assert_eq!(shown, reported, "{input:?}");
    }
}

#[test]
fn other_yaml_gets_no_word_even_when_it_is_broken() {
    let mut editor = editor();
    let others = [
        "",
        "apiVersion: apps/v1\nkind: Deployment\nspec: [\n",
        "apiVersion: v1\nkind: PersistentVolumeClaim\nspec:\n\tbroken: \"\n",
        "jobs:\n  a:\n    name: Lint the ClusterConfiguration\n    name: twice\n   b: {",
        "apiVersion: kyverno.io/v1\nkind: Policy\nspec:\n  rules: 1\n",
    ];
    for text in others {
        editor.write(URI, text).unwrap();
        for question in ["completion", "hover"] {
            assert_eq!(editor.ask(question, URI, (1, 7)).unwrap(), Value::Null, "{text}");
        }
    }
    assert!(editor.heard.is_empty(), "{:?}", editor.heard);
}

#[test]
fn a_file_past_the_limit_is_said_to_be_unchecked() {
    let found = diagnostics(&mut editor(), URI, &format!("{FAULTY}#{}", "x".repeat(16 << 20)));
    assert!(found.len() == 1 && found[0]["message"].as_str().unwrap().contains("16 MiB"), "{found:?}");
}
