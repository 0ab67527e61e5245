//! Docker's and OCI's archives.

use kubewright_images::{Error, Inspector};
use serde_json::{Value, json};
use tar::{Builder, EntryType};
use tempfile::NamedTempFile;

use crate::{config, digest, gzip, header, layer};

const NAME: &str = "mirror.test/tool:1";

fn pack<N: AsRef<str>>(members: &[(N, Vec<u8>)]) -> Builder<Vec<u8>> {
    let mut archive = Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = header(EntryType::Regular, 0o644, bytes.len() as u64);
        archive.append_data(&mut header, name.as_ref(), bytes.as_slice()).unwrap();
    }
    archive
}

fn bytes(value: Value) -> Vec<u8> {
    value.to_string().into()
}

fn inspect(archive: &[u8], platform: &str, test: impl FnOnce(Result<Inspector, Error>)) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, archive).unwrap();
    test(Inspector::of_archive(file.path(), platform.parse().unwrap()));
}

#[test]
fn a_docker_archive_is_read_plain_or_gzipped() {
    let manifest =
        json!([{"Config": "c.json", "RepoTags": [NAME, "busybox:1"], "Layers": ["a/layer.tar", "b/layer.tar"]}]);
    // Too large to be kept in memory, so that a gzipped archive is read again.
    let padded = [layer("opt/bin/rbd* bin/relative* usr/bin/elsewhere*"), vec![0; 300 << 10]].concat();
    let mut archive = pack(&[
        ("c.json", bytes(config("amd64"))),
        ("a/layer.tar", layer("opt/bin/sh*")),
        ("shared/layer.tar", padded),
        ("./manifest.json", bytes(manifest)),
    ]);
    archive.append_link(&mut header(EntryType::Symlink, 0o777, 0), "b/layer.tar", "../shared/layer.tar").unwrap();
    let archive = archive.into_inner().unwrap();
    for archive in [gzip(&archive), archive.clone()] {
        inspect(&archive, "linux/amd64", |images| {
            let images = images.unwrap();
            let has = |program| images.has_program(NAME, program, None).unwrap();
            assert_eq!(["sh", "rbd", "/usr/bin/elsewhere", "bin/rbd"].map(has), [true; 4]);
            assert_eq!(["elsewhere", "relative"].map(has), [false; 2]);
            assert_eq!(images.has_program(NAME, "elsewhere", Some("/usr/bin")), Ok(true));
            assert_eq!(images.confirm("docker.io/library/busybox:1"), Ok(()));
            assert_eq!(images.confirm("mirror.test/tool:2"), Err(Error::Absent));
        });
    }
    inspect(&archive, "linux/arm64", |images| {
        assert_eq!(images.unwrap().confirm(NAME), Err(Error::OtherPlatforms(vec!["linux/amd64".into()])));
    });
}

#[test]
fn an_oci_archive_gives_each_platform_its_own_image() {
    let blob = |letter, content| (format!("blobs/{}", digest(letter).replace(':', "/")), content);
    let entry = |letter, os, architecture| json!({"digest": digest(letter), "platform": {"os": os, "architecture": architecture}});
    let image =
        |config, layer| bytes(json!({"config": {"digest": digest(config)}, "layers": [{"digest": digest(layer)}]}));
    let named = |letter, name| json!({"digest": digest(letter), "annotations": {"io.containerd.image.name": name}});
    let platforms = [entry('1', "linux", "amd64"), entry('2', "linux", "arm64"), entry('f', "unknown", "unknown")];
    let archive = pack(&[
        ("index.json".to_owned(), bytes(json!({"manifests": [named('0', NAME), named('9', "mirror.test/loop:1")]}))),
        blob('0', bytes(json!({"manifests": platforms}))),
        blob('1', image('3', '5')),
        blob('2', image('4', '6')),
        blob('3', bytes(config("amd64"))),
        blob('4', bytes(config("arm64"))),
        blob('5', gzip(&layer("opt/bin/rbd*"))),
        blob('6', gzip(&layer("opt/bin/sh*"))),
        blob('9', bytes(json!({"manifests": [{"digest": digest('9')}]}))),
    ]);
    let archive = archive.into_inner().unwrap();
    let others = Error::OtherPlatforms(vec!["linux/amd64".into(), "linux/arm64".into()]);
    for (platform, answer) in [("linux/amd64", Ok(true)), ("linux/arm64/v8", Ok(false)), ("linux/s390x", Err(others))] {
        inspect(&archive, platform, |images| {
            let images = images.unwrap();
            assert_eq!(images.has_program(NAME, "rbd", None), answer);
            assert_eq!(images.has_program(&format!("mirror.test/tool@{}", digest('0')), "rbd", None), answer);
            assert!(matches!(images.confirm("mirror.test/loop:1"), Err(Error::Limit(_))));
        });
    }
}

#[test]
fn other_files_are_refused() {
    for (bytes, says) in [(layer("a"), "neither manifest.json"), (vec![b'x'; 600], "not a tar file")] {
        inspect(&bytes, "linux/amd64", |images| assert!(images.err().unwrap().to_string().contains(says), "{says}"));
    }
    let device = Inspector::of_archive("/dev/zero".as_ref(), "linux/amd64".parse().unwrap());
    assert!(device.err().unwrap().to_string().contains("not a regular file"));
}
