//! The four formats, and exit codes.

use std::path::Path;

use serde_json::{Value, json};

use crate::{FAULTY, check_text, folder_of, run};

const HEADER: &str = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n";

#[test]
fn the_exit_code_follows_the_worst_finding() {
    let stray = format!("{HEADER}metadata: {{name: a}}\n");
    assert_eq!(check_text(&[], &stray).code, 0);
    assert_eq!(check_text(&["--fail-on", "warning"], &stray).code, 1);
    assert_eq!(check_text(&[], &FAULTY.replace("# as planned", "# kubewright: ignore unknown-field")).code, 0);
    for words in [["check", "--kubernetes-version=new"], ["check", "--root=/no/such"], ["explain", "unknown-feild"]] {
        assert_eq!(run(Path::new("/"), &words, "").code, 2, "{words:?}");
    }
    assert!(run(Path::new("/"), &["explain", "unknown-field"], "").stdout.starts_with("unknown-field: A key"));
}

#[test]
fn json_and_sarif_give_the_same_place() {
    let folder = folder_of(&[("a b.yaml", FAULTY)]);
    let wanted = json!([{
        "rule": "unknown-field", "severity": "error", "file": "a b.yaml", "line": 5, "column": 3,
        "message": "`networking` of ClusterConfiguration has no field `podsubnet`",
        "help": "write `podSubnet`: case matters", "related": [],
    }]);
    assert_eq!(Value::from(run(folder.path(), &["check", "-o", "json"], "").findings()), wanted);
    let log: Value = serde_json::from_str(&run(folder.path(), &["check", "-o", "sarif"], "").stdout).unwrap();
    let place = json!({
        "artifactLocation": {"uri": "a%20b.yaml"},
        "region": {"startLine": 5, "startColumn": 3, "endLine": 5, "endColumn": 12},
    });
    assert_eq!(log["runs"][0]["results"][0]["locations"][0]["physicalLocation"], place);
    assert_eq!(log["runs"][0]["tool"]["driver"]["rules"][0]["id"], "unknown-field");
}

#[test]
fn sarif_has_repairs_and_fingerprints_that_follow_the_line() {
    let results = |text: &str| {
        let log: Value = serde_json::from_str(&check_text(&["-o", "sarif"], text).stdout).unwrap();
        log["runs"][0]["results"].clone()
    };
    let (first, moved) = (results(FAULTY), results(&format!("# new\n{FAULTY}---\n{FAULTY}")));
    let print = |result: &Value| result["partialFingerprints"]["kubewright/v1"].as_str().unwrap().to_owned();
    assert_eq!(print(&first[0]), print(&moved[0]));
    assert_eq!(print(&moved[2]), print(&first[0]).replace(":1", ":2"));
    let region = json!({"startLine": 5, "startColumn": 3, "endLine": 5, "endColumn": 12});
    let wanted = json!([{"deletedRegion": region, "insertedContent": {"text": "podSubnet"}}]);
    assert_eq!(first[0]["fixes"][0]["artifactChanges"][0]["replacements"], wanted);
    // The repair would put the key in quotes.
    let secret = results(&format!("{HEADER}certificateKey: 7654321\n"));
    assert!(secret[0]["ruleId"] == "wrong-type" && !secret.to_string().contains("7654321"), "{secret}");
}

#[test]
fn a_users_text_cannot_steer_the_terminal_or_the_runner() {
    let folder = folder_of(&[("a,b:\n::stop.yaml", &format!("{HEADER}\"x%0A\\n::error::\\e[2J\": 1 # \u{202e}\n"))]);
    let annotations = run(folder.path(), &["check", "-o", "github"], "").stdout;
    assert!(annotations.starts_with("::error file=a%2Cb%3A␊%3A%3Astop.yaml,line=3,col=1,title=unknown-field::"));
    assert!(annotations.contains("x%250A␊::error::␛[2J") && annotations.lines().count() == 1, "{annotations}");
    let human = run(folder.path(), &["check"], "").stdout;
    assert!(!human.contains(['\x1b', '\u{202e}']) && !human.contains("\n::"), "{human}");
}

#[test]
fn no_format_shows_a_token_or_a_key() {
    let (token, key) = ("0123456789abcdef", "c0ffee".repeat(11));
    let config = format!(
        "{HEADER}certificateKey: {key}\nbootstrapTokens:\n- token: ABCDEF.{token}\n- {{tokn: abcdef.{token}}}\n\
         - abcdef.{token}\nskipPhases: [abcdef.{token}]\n"
    );
    for format in ["human", "json", "sarif", "github"] {
        let result = check_text(&["-o", format], &config);
        assert!(
            result.code == 1 && !result.stdout.contains(token) && !result.stdout.contains("c0ffee"),
            "{}",
            result.stdout
        );
    }
}
