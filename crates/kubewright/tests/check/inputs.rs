//! Files as people save them, files that are none, and repairs in place.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use kubewright_finding::{Encoding, Source};

use crate::{FAULTY, check_text, folder_of, run};

#[test]
fn a_folder_gives_its_configs_in_order_and_passes_over_the_rest() {
    let files = [("b.yaml", FAULTY), ("a/é 1.yml", FAULTY), ("chart.yaml", "a: [1"), (".git/c.yaml", FAULTY)];
    let folder = folder_of(&files);
    symlink(".", folder.path().join("loop")).unwrap();
    symlink("self.yaml", folder.path().join("self.yaml")).unwrap();
    let all = run(folder.path(), &["check", "-o", "json"], "");
    assert_eq!(
        (all.code, all.places()),
        (1, vec!["a/é 1.yml:5 unknown-field".into(), "b.yaml:5 unknown-field".into()])
    );
    assert_eq!(run(folder.path(), &["check", "chart.yaml"], "").code, 1);
    assert_eq!(run(folder.path(), &["check", "--only-relevant", "chart.yaml"], "").code, 0);
}

#[test]
fn what_is_not_a_file_is_refused_and_the_rest_is_still_checked() {
    let folder = folder_of(&[("a.yaml", FAULTY)]);
    assert!(std::process::Command::new("mkfifo").arg(folder.path().join("pipe.yaml")).status().unwrap().success());
    symlink("loop", folder.path().join("loop")).unwrap();
    fs::File::create(folder.path().join("huge")).unwrap().set_len(Source::MAX_BYTES + 1).unwrap();
    for (name, reason) in
        [("pipe.yaml", "a pipe"), ("/dev/zero", "a device"), ("loop", "loop"), ("huge", "16 MiB"), ("none", "none")]
    {
        let result = run(folder.path(), &["check", "-o", "json", name, "a.yaml"], "");
        assert_eq!((result.code, result.findings().len()), (2, 1), "{name}");
        assert!(result.stderr.contains(reason), "{}", result.stderr);
    }
    assert_eq!(run(folder.path(), &["check", "."], "").code, 1);
}

#[test]
fn nesting_aliases_and_documents_past_their_limits_are_findings() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "));
    let bomb = (1..12).map(level).fold("a0: &a0 [x]\n".to_owned(), |text, line| text + &line);
    for text in [bomb, "[".repeat(50_000), "---\n".repeat(30_000)] {
        let findings = check_text(&["-o", "json"], &text).findings();
        assert_eq!((findings.len(), &findings[0]["rule"]), (1, &"yaml-syntax".into()));
    }
}

#[test]
fn links_under_the_root_stay_under_it() {
    let folder = folder_of(&[("outside/kube-apiserver.yml", "{}"), ("root/etc/hostname", "a")]);
    symlink(folder.path().join("outside"), folder.path().join("root/absolute")).unwrap();
    symlink("../outside", folder.path().join("root/relative")).unwrap();
    for link in ["absolute", "relative"] {
        let config =
            format!("apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\npatches: {{directory: /{link}}}");
        let result = run(folder.path(), &["check", "-", "--root", "root", "-o", "json"], &config);
        assert_eq!(result.places(), ["<stdin>:3 bad-patch"]);
    }
}

#[test]
fn a_patch_that_cannot_be_read_is_never_passed_over() {
    let config = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\npatches: {directory: /patches}\n";
    let verdict = |make: &dyn Fn(&Path)| {
        let root = folder_of(&[("patches/kube-scheduler.yaml", "spec: {priority: 1}\n")]);
        make(&root.path().join("patches"));
        let words = ["--root", root.path().to_str().unwrap(), "-o", "json", "--kubernetes-version", "1.34"];
        let findings = check_text(&words, config).findings();
        findings.iter().map(|found| format!("{} {}", found["rule"], found["message"])).collect::<String>()
    };
    let utf16 = |path: PathBuf| fs::write(path, b"\xff\xfe{\0}\0").unwrap();
    let odd_name = OsStr::from_bytes(b"notes-\xff");

    assert_eq!(verdict(&|folder| utf16(folder.join("README"))), "");
    for (make, expected) in [
        (&(|folder: &Path| utf16(folder.join("etcd.yaml"))) as &dyn Fn(&Path), "it is not UTF-8 text"),
        (&|folder| utf16(folder.join("etcd.yml")), "patch-ignored"),
        (&|folder| [odd_name, "etcd.yaml".as_ref()].iter().for_each(|name| utf16(folder.join(name))), "bad-patch"),
        (&|folder| symlink("gone", folder.join("etcd.yaml")).unwrap(), "a link to nothing"),
        (&|folder| drop(UnixListener::bind(folder.join("etcd.yaml"))), "not a regular file"),
    ] {
        let found = verdict(make);
        assert!(found.contains(expected), "{expected}: {found}");
    }
}

#[test]
fn a_repair_keeps_encoding_line_ends_comments_mode_and_links() {
    let wide = |big_endian| Encoding::Utf16 { big_endian };
    for encoding in [Encoding::Utf8, Encoding::Utf8WithBom, wide(true), wide(false)] {
        for line_end in ["\n", "\r\n"] {
            let folder = folder_of(&[]);
            let (file, link) = (folder.path().join("real"), folder.path().join("link.yaml"));
            let saved = |text: &str| encoding.encode(&text.trim_end().replace('\n', line_end)).unwrap();
            fs::write(&file, saved(FAULTY)).unwrap();
            fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
            symlink("real", &link).unwrap();
            let before = run(folder.path(), &["check", "link.yaml", "-o", "json"], "");
            assert!(before.places().contains(&"link.yaml:5 unknown-field".to_owned()));
            run(folder.path(), &["check", "link.yaml", "--fix"], "");
            assert_eq!(fs::read(&file).unwrap(), saved(&FAULTY.replace("podsubnet", "podSubnet")), "{encoding:?}");
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
            assert!(link.is_symlink() && folder.path().read_dir().unwrap().count() == 2);
        }
    }
}

#[test]
fn a_repair_is_written_into_the_file_itself_and_counted_once() {
    let folder = folder_of(&[("a.yaml", &format!("{FAULTY}clusterName: 1\n"))]);
    let (file, twin) = (folder.path().join("a.yaml"), folder.path().join("b.yaml"));
    fs::hard_link(&file, &twin).unwrap();
    let inode = file.metadata().unwrap().ino();
    assert_eq!(run(folder.path(), &["check", "--fix"], "").stdout, "Checked 2 files: no findings. Made 2 repairs.\n");
    // Its owner, ACL and attributes are the inode's.
    assert_eq!([&file, &twin].map(|path| path.metadata().unwrap().ino()), [inode; 2]);
    assert!(fs::read_to_string(twin).unwrap().ends_with("planned\nclusterName: \"1\"\n"));
}

#[test]
fn a_repair_behind_an_alias_is_not_promised() {
    let text = FAULTY.replace("networking:", "networking: &shared") + "dns: *shared\n";
    let report = check_text(&[], &text).stdout;
    assert!(report.contains("podsubnet") && !report.contains("--fix"), "{report}");
    assert_eq!(check_text(&["--fix"], &text).stdout, text);
}

#[test]
fn bytes_that_are_not_text_are_never_written_back() {
    let folder = folder_of(&[]);
    let bytes = [b"# caf\xe9\n", FAULTY.as_bytes()].concat();
    fs::write(folder.path().join("a.yaml"), &bytes).unwrap();
    assert_eq!(
        run(folder.path(), &["check", "-o", "json"], "").places(),
        ["a.yaml:1 file-form", "a.yaml:6 unknown-field"]
    );
    assert_eq!(run(folder.path(), &["check", "--fix"], "").code, 2);
    assert_eq!(fs::read(folder.path().join("a.yaml")).unwrap(), bytes);
}

#[test]
fn standard_input_is_repaired_to_standard_output() {
    let result = check_text(&["--fix"], FAULTY);
    assert_eq!((result.code, result.stdout), (0, FAULTY.replace("podsubnet", "podSubnet")));
    assert_eq!(result.stderr, "Checked 1 file: no findings. Made 1 repair.\n");
}
