//! kustomize overlays and other fragments: what is said of them, and what `--fix` may touch.

use std::fs;

use crate::{check_text, folder_of, places_in, run};

const HEADER: &str =
    "apiVersion: controlplane.cluster.x-k8s.io/v1beta1\nkind: KubeadmControlPlane\nmetadata: {name: cp}\n";

/// A control plane that mounts /etc/enc and /etc/audit.
fn base() -> String {
    format!(
        "{HEADER}spec:
  version: v1.30.2
  machineTemplate: {{}}
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        extraArgs:
          encryption-provider-config: /etc/enc/config.yaml
        extraVolumes:
        - {{name: enc, hostPath: /etc/enc, mountPath: /etc/enc}}
        - {{name: audit, hostPath: /etc/audit, mountPath: /etc/audit}}
"
    )
}

/// A patch whose flags start on line 9.
fn patch(flags: &[&str]) -> String {
    let flags: String = flags.iter().map(|flag| format!("          {flag}\n")).collect();
    format!(
        "{HEADER}spec:\n  kubeadmConfigSpec:\n    clusterConfiguration:\n      apiServer:\n        extraArgs:\n{flags}"
    )
}

fn repository(patch: &str, more: &[(&str, &str)]) -> tempfile::TempDir {
    let base = base();
    let files = [
        ("base/kustomization.yaml", "resources: [cp.yaml]\n"),
        ("base/cp.yaml", &base),
        ("prod/kustomization.yaml", "resources: [../base]\npatches:\n- path: audit.yaml\n"),
        ("prod/audit.yaml", patch),
    ];
    folder_of(&[&files, more].concat())
}

#[test]
fn a_patch_is_judged_with_its_base_however_it_is_reached() {
    let sound = patch(&["audit-log-path: '-'", "audit-policy-file: /etc/audit/policy.yaml"]);
    let faulty = sound.replace("/etc/audit", "/etc/other");
    for (text, wanted) in [(&sound, &[][..]), (&faulty, &["prod/audit.yaml:10 path-not-mounted"])] {
        let folder = repository(text, &[]);
        for path in [".", "prod", "prod/audit.yaml", "prod/kustomization.yaml"] {
            assert_eq!(places_in(folder.path(), &["--fix", path]), wanted, "{path}");
        }
        let piped = run(folder.path(), &["check", "-", "--stdin-filename", "prod/audit.yaml", "-o", "json"], text);
        assert_eq!(piped.places(), wanted);
        assert!(!piped.stdout.contains("--fix"), "{}", piped.stdout);
        assert_eq!(&fs::read_to_string(folder.path().join("prod/audit.yaml")).unwrap(), text);
        assert_eq!(fs::read_to_string(folder.path().join("base/cp.yaml")).unwrap(), base());
    }
}

#[test]
fn a_patch_without_its_base_gets_only_what_holds_regardless() {
    let text = patch(&["audit-policy-file: /etc/audit/policy.yaml", "profiling: false", "no-such-flag: a"]);
    let remote = repository(
        &text,
        &[(
            "prod/kustomization.yaml",
            "resources: ['https://example.test/base']\npatchesStrategicMerge: [audit.yaml]\n",
        )],
    );
    assert_eq!(
        places_in(remote.path(), &["prod"]),
        ["prod/audit.yaml:10 wrong-type", "prod/audit.yaml:11 unknown-flag"]
    );
    let piped = check_text(&["--fix"], &text);
    assert_eq!(piped.stdout, text.replace("false", "\"false\""));
    assert!(piped.stderr.contains("the rest of 1 fragment"), "{}", piped.stderr);
}

#[test]
fn the_files_of_a_fragment_are_checked_though_no_flag_is_seen() {
    let files = "    files:\n    - path: /a\n      content: '{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: All}]}'\n";
    assert_eq!(check_text(&["-o", "json"], &(patch(&["v: '2'"]) + files)).places(), ["<stdin>:12 audit-policy"]);
}

#[test]
fn what_a_replacement_overwrites_is_unknown() {
    let fields = "[spec.version, spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs.profiling]";
    let overlay = format!(
        "resources: [../base]\npatches: [{{path: audit.yaml}}]\n\
         replacements: [{{targets: [{{select: {{name: cp}}, fieldPaths: {fields}}}]}}]\n"
    );
    let folder = repository(&patch(&["profiling: later"]), &[("prod/kustomization.yaml", &overlay)]);
    assert_eq!(places_in(folder.path(), &[]), [""; 0]);
}

#[test]
fn no_repair_empties_a_key_of_a_patch() {
    // The flag is gone, but `extraArgs:` with nothing under it would delete the base's flags.
    let text = patch(&["insecure-port: '0'"]);
    let folder = repository(&text, &[]);
    assert_eq!(places_in(folder.path(), &["--fix"]), ["prod/audit.yaml:9 removed-flag"]);
    assert_eq!(fs::read_to_string(folder.path().join("prod/audit.yaml")).unwrap(), text);
}

#[test]
fn a_list_in_a_patch_replaces_the_bases() {
    let text = patch(&["v: '2'"]) + "        extraVolumes: [{name: a, hostPath: /a, mountPath: /a}]\n";
    assert_eq!(places_in(repository(&text, &[]).path(), &[]), ["base/cp.yaml:11 path-not-mounted"]);
}

#[test]
fn components_json_patches_and_flux_are_applied() {
    const REMOVE: &str =
        "- op: remove\n  path: /spec/kubeadmConfigSpec/clusterConfiguration/apiServer/extraVolumes/0\n";
    let inline = |indent: &str| REMOVE.lines().map(|line| format!("{indent}{line}\n")).collect::<String>();
    let component = format!(
        "kind: Component\npatches:\n- target: {{kind: KubeadmControlPlane, name: 'c.*'}}\n  patch: |\n{}",
        inline("    ")
    );
    let flux = format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec:\n  path: ./base\n  patches:\n  \
         - target: {{kind: KubeadmControlPlane}}\n    patch: |\n{}",
        inline("      ")
    );
    let by_file =
        "resources: [../base]\npatchesJson6902:\n- {target: {kind: KubeadmControlPlane, name: cp}, path: ops.yaml}\n";
    for more in [
        &[
            ("c/kustomization.yaml", component.as_str()),
            ("dev/kustomization.yaml", "resources: [../base]\ncomponents: [../c]\n"),
        ][..],
        &[("dev/kustomization.yaml", by_file), ("dev/ops.yaml", REMOVE)],
        &[("flux/dev.yaml", &flux)],
    ] {
        assert_eq!(
            places_in(repository(&patch(&["v: '2'"]), more).path(), &[]),
            ["base/cp.yaml:11 path-not-mounted"],
            "{more:?}"
        );
    }
}

#[test]
fn a_base_is_repaired_only_as_every_overlay_wants_and_only_when_it_is_named() {
    let old = base().replace("/etc/enc/config.yaml", "/etc/lost/config.yaml");
    let plain = ("dev/kustomization.yaml", "resources: [../base]\n");
    let folder = repository(&patch(&["v: '2'"]), &[("base/cp.yaml", &old), plain]);
    for path in [".", "dev"] {
        assert_eq!(places_in(folder.path(), &["--fix", path]), ["base/cp.yaml:11 path-not-mounted"]);
    }
    fs::remove_dir_all(folder.path().join("prod")).unwrap();
    assert_eq!(places_in(folder.path(), &["--fix"]), [""; 0]);
}

#[test]
fn kustomizations_that_name_each_other_or_multiply_come_to_an_end() {
    let mut files = vec![("0/kustomization.yaml".to_owned(), "resources: [../base, ../30, .]".to_owned())];
    files.extend((1..=31).map(|n| (format!("{n}/kustomization.yaml"), format!("resources: [../{0}, ../{0}]", n - 1))));
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    assert_eq!(
        places_in(repository(&patch(&["v: '2'"]), &files).path(), &["31"]),
        ["31/kustomization.yaml:1 past-limit"]
    );
}

#[test]
fn helm_partials_and_branches_are_each_read_apart() {
    let config = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\nkubernetesVersion: v1.30.2\napiServer:\n  extraArgs:\n";
    let helpers = format!(
        "{{{{/*\nTwo configs.\n*/}}}}\n{{{{- define \"a\" -}}}}\n{config}    audit-policy-file: /a\n{{{{- end }}}}\n\
         {{{{- define \"b\" -}}}}\n{config}    profilin: 'false'\n{{{{- end }}}}\n{{{{- define \"c\" -}}}}\nany: [text\n{{{{- end }}}}\n"
    );
    let branches = format!(
        "{config}{{{{- if .a }}}}\n    profiling: maybe\n{{{{- else }}}}\n    profiling: perhaps\n{{{{- end }}}}\n"
    );
    let folder = folder_of(&[("templates/_helpers.tpl", &helpers), ("templates/config.yaml", &branches)]);
    assert_eq!(
        places_in(folder.path(), &[]),
        [
            "templates/_helpers.tpl:18 unknown-flag",
            "templates/config.yaml:7 flag-type",
            "templates/config.yaml:9 flag-type"
        ]
    );
}
