//! Starting to use `check` in a repository that already has findings.

use crate::{FAULTY, check_text, folder_of, places_in, run};

#[test]
fn an_ignored_rule_is_neither_reported_nor_repaired() {
    let result = check_text(&["--fix", "--ignore", "flag-type,unknown-field"], FAULTY);
    assert_eq!((result.code, result.stdout.as_str()), (0, FAULTY));
    assert!(result.stderr.contains("1 silenced finding"), "{}", result.stderr);
    let misspelt = run(std::path::Path::new("/"), &["check", "--ignore", "unknown-feild"], "");
    assert!(misspelt.code == 2 && misspelt.stderr.contains("did you mean `unknown-field`"), "{}", misspelt.stderr);
}

#[test]
fn the_nearest_project_file_holds_from_any_folder() {
    let project = "exclude: [vendor]\noverrides:\n- {files: old/**, ignore: [unknown-field]}\n";
    let files =
        ["a.yaml", "old/a.yaml", "old/own/a.yaml", "x/vendor/a.yaml", ".terraform/a.yaml"].map(|name| (name, FAULTY));
    let folder = folder_of(&[&files[..], &[(".kubewright.yaml", project), ("old/own/.kubewright.yml", "")]].concat());
    assert_eq!(places_in(folder.path(), &[]), ["a.yaml:5 unknown-field", "old/own/a.yaml:5 unknown-field"]);
    assert_eq!(places_in(&folder.path().join("old"), &["--exclude", "/own"]), [""; 0]);
    assert_eq!(places_in(folder.path(), &["--no-project-file"]).len(), 4);
    assert_eq!(places_in(folder.path(), &["--project-file", "old/own/.kubewright.yml"]).len(), 4);
    // A file that is named is checked, unless a hook names it.
    assert_eq!(places_in(folder.path(), &["x/vendor/a.yaml"]).len(), 1);
    assert_eq!(places_in(folder.path(), &["--only-relevant", "x/vendor/a.yaml"]).len(), 0);
    assert_eq!(run(folder.path(), &["check", "-", "--stdin-filename", "old/new.yaml"], FAULTY).code, 0);
}

#[test]
fn a_project_gives_the_version_and_the_threshold() {
    let config = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\napiServer: {extraArgs: {insecure-port: '0'}}\n";
    for (project, code) in [("", 0), ("failOn: warning", 1), ("kubernetesVersion: 1.30", 1), ("ignore: [no-such]", 2)] {
        let folder = folder_of(&[("a.yaml", config), (".kubewright.yaml", project)]);
        assert_eq!(run(folder.path(), &["check"], "").code, code, "{project}");
    }
}

#[test]
fn a_file_that_is_given_twice_is_checked_once() {
    let folder = folder_of(&[("a/b.yaml", FAULTY)]);
    let result = run(folder.path(), &["check", "-o", "json", ".", "a", "./a/b.yaml"], "");
    assert_eq!((result.code, result.places()), (1, vec!["a/b.yaml:5 unknown-field".to_owned()]));
}
