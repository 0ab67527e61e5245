//! Quick fixes.

use super::*;

const FIX_ALL: &str = "source.fixAll";

fn actions(editor: &mut Editor, range: &Value, only: &str) -> Vec<Value> {
    let params = json!({"textDocument": {"uri": URI}, "range": range, "context": {"diagnostics": [], "only": [only]}});
    editor.request("textDocument/codeAction", params).unwrap().as_array().unwrap().clone()
}

fn applied(text: &str, action: &Value) -> String {
    edited(text, &action["edit"]["changes"][URI][0])
}

fn flag(name: &str, value: &str) -> String {
    let header = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3 # 🚀";
    format!("{header}\napiServer:\n  extraArgs:\n  - name: {name}\n    value: {value}\n")
}

#[test]
fn every_quick_fix_ends_its_finding_and_keeps_the_line_ends() {
    let (mut editor, mut tried) = (editor(), 0);
    for input in cases() {
        let text = std::fs::read_to_string(&input).unwrap().replace('\n', "\r\n");
        for finding in diagnostics(&mut editor, URI, &text) {
            let alike = |all: Vec<Value>| all.iter().filter(|other| other["message"] == finding["message"]).count();
            let before = alike(diagnostics(&mut editor, URI, &text));
            let offered = actions(&mut editor, &finding["range"], "quickfix");
            for action in offered.iter().filter(|action| action["diagnostics"][0] == finding) {
                let after = applied(&text, action);
                assert!(!after.replace("\r\n", "").contains(['\r', '\n']), "{input:?}: {action}");
                let left = diagnostics(&mut editor, URI, &after);
                assert!(left.iter().all(|found| found["code"] != "yaml-syntax"), "{input:?}: {action}");
                assert!(alike(left) < before, "{input:?}: {action}");
                tried += 1;
            }
        }
    }
    assert!(tried > 60, "only {tried} were offered");
}

#[test]
fn fixing_all_gives_the_text_that_check_writes() {
    let (mut editor, folder, mut changed) = (editor(), tempfile::tempdir().unwrap(), 0);
    let nowhere = json!({"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 0}});
    for input in cases() {
        let (text, copy) = (std::fs::read_to_string(&input).unwrap(), folder.path().join("cluster.yaml"));
        std::fs::write(&copy, &text).unwrap();
        kubewright("check").arg("--fix").arg(&copy).output().unwrap();
        editor.write(URI, &text).unwrap();
        let fixed = actions(&mut editor, &nowhere, FIX_ALL).first().map(|action| applied(&text, action));
        changed += usize::from(fixed.is_some());
        assert_eq!(fixed.unwrap_or(text), std::fs::read_to_string(&copy).unwrap(), "{input:?}");
    }
    assert!(changed > 10);
}

#[test]
fn a_guess_at_a_spelling_is_offered_but_not_preferred() {
    let mut editor = editor();
    let cases = [
        (flag("'profilng'", "'false'"), "profilng", "profiling"),
        (flag("enable-admission-plugins", "NodeRestriction,AlwaysPulImages"), "PulImages", "PullImages"),
    ];
    for (text, typed, meant) in cases {
        let range = diagnostics(&mut editor, URI, &text)[0]["range"].clone();
        let action = actions(&mut editor, &range, "quickfix").remove(0);
        assert_eq!((applied(&text, &action), &action["isPreferred"]), (text.replace(typed, meant), &json!(false)));
        assert!(actions(&mut editor, &range, FIX_ALL).is_empty());
    }
}

#[test]
fn no_comment_is_offered_where_it_would_change_a_value_or_break_json() {
    let mut editor = editor();
    let json = "{\"apiVersion\": \"kubeadm.k8s.io/v1beta4\",\n\"kind\": \"ClusterConfiguration\",\n\"zzz\": 1}";
    for text in [json, &flag("feature-gates", "AllAlpha=true,\n      Zzz=true")] {
        let found = diagnostics(&mut editor, URI, text);
        for action in actions(&mut editor, &found.last().unwrap()["range"], "quickfix") {
            let read = |text: &str| kubewright_yaml::parse_json_value("", text).unwrap();
            assert!(text != json && read(&applied(text, &action)) == read(text), "{action}");
        }
    }
}

#[test]
fn an_editor_that_can_tell_is_told_which_version_an_edit_is_for() {
    let capabilities = json!({"workspace": {"workspaceEdit": {"documentChanges": true}}});
    let mut editor = Editor::start(&mut kubewright("lsp")).unwrap().initialize(&capabilities).unwrap();
    editor.write(URI, "").unwrap();
    let range = diagnostics(&mut editor, URI, FAULTY).last().unwrap()["range"].clone();
    let change = actions(&mut editor, &range, FIX_ALL)[0]["edit"]["documentChanges"][0].clone();
    assert_eq!(change["textDocument"], json!({"uri": URI, "version": 1}));
    assert_eq!(edited(FAULTY, &change["edits"][0]), FAULTY.replace("podsubnet", "podSubnet"));
}
