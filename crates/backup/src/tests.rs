use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use age::secrecy::ExposeSecret;
use kubewright_model::backup::{Contents, Header, KeptFile, Reason, Record, SnapshotFacts};

use super::*;

const DATA: &[u8] = b"the whole database";

fn contents() -> Contents {
    let snapshot = Some(SnapshotFacts { size: DATA.len() as u64, ..SnapshotFacts::default() });
    let file = KeptFile { content: "a key".to_owned().into(), mode: 0o640, owner: [7, 8] };
    let long = format!("/etc/kubernetes/{}/with space.key", "deep".repeat(40));
    Contents { header: Header { snapshot, ..Header::default() }, files: [(long, file)].into(), ..Contents::default() }
}

fn packed(recipients: &Recipients) -> Vec<u8> {
    archive::write(&contents(), Some(&mut { DATA }), recipients.seal(Vec::new()).unwrap()).unwrap().finish().unwrap()
}

fn refusal(bytes: &[u8], identity: &Identity) -> String {
    opened(bytes, identity).and_then(|it| archive::read(it, &mut io::sink())).err().unwrap().full_message()
}

/// The plain archive, with each entry as `edit` leaves its name and its bytes.
fn repacked(edit: impl Fn(&mut Vec<u8>, &mut Vec<u8>)) -> Vec<u8> {
    let (plain, mut new) =
        (zstd::decode_all(&packed(&Recipients::default())[..]).unwrap(), tar::Builder::new(Vec::new()));
    for mut entry in tar::Archive::new(&plain[..]).entries().unwrap().raw(true).map(Result::unwrap) {
        let (mut header, mut name, mut bytes) =
            (entry.header().clone(), entry.header().path_bytes().to_vec(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        edit(&mut name, &mut bytes);
        name.resize(100, 0);
        header.as_old_mut().name.copy_from_slice(&name);
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        new.append(&header, &bytes[..]).unwrap();
    }
    zstd::encode_all(&new.into_inner().unwrap()[..], 1).unwrap()
}

#[test]
fn an_archive_opens_whole_with_its_key_however_that_was_saved() {
    let (key, folder) = (age::pq::Identity::generate(), tempfile::tempdir().unwrap());
    let bytes = packed(&Recipients::parse(&[format!(" {}\n", key.to_public())]).unwrap());
    let path = folder.path().join("key");
    std::fs::write(&path, format!("\u{feff}# mine\r\n{}\r\n", key.to_string().expose_secret())).unwrap();
    let mut snapshot = Vec::new();
    let read = archive::read(opened(&bytes[..], &Identity::read(&path).unwrap()).unwrap(), &mut snapshot).unwrap();
    assert!(read.files == contents().files && read.header == contents().header && snapshot == DATA);

    std::fs::write(&path, age::pq::Identity::generate().to_string().expose_secret()).unwrap();
    assert!(refusal(&bytes, &Identity::read(&path).unwrap()).contains("not encrypted to this identity"));
    assert!(refusal(&bytes, &Identity::default()).contains("is encrypted"));
    let private = Recipients::parse(&[key.to_string().expose_secret().to_owned()]).err().unwrap();
    assert!(!private.with_details().contains("AGE-SECRET"));
}

#[test]
fn no_cut_and_no_flipped_bit_changes_what_is_read_unnoticed() {
    let mut recipients = Recipients::parse(&[age::pq::Identity::generate().to_public().to_string()]).unwrap();
    let identity = recipients.add_passing_key();
    for bytes in [packed(&Recipients::default()), packed(&recipients)] {
        for at in (0..bytes.len()).step_by(7).chain([bytes.len() - 1]) {
            assert!(!refusal(&bytes[..at], &identity).is_empty());
            let (mut flipped, mut snapshot) = (bytes.clone(), Vec::new());
            flipped[at] ^= 4;
            let read = opened(&flipped[..], &identity).and_then(|it| archive::read(it, &mut snapshot));
            assert!(read.ok().is_none_or(|it| it.files == contents().files && snapshot == DATA), "{at}");
        }
    }
}

#[test]
fn an_altered_newer_or_climbing_archive_is_refused_by_its_cause() {
    let refusal = |bytes: Vec<u8>| refusal(&bytes, &Identity::default());
    assert!(
        refusal(repacked(|name, bytes| if name == b"etcd.db" {
            bytes[0] ^= 1
        }))
        .contains("altered: etcd.db")
    );
    let newer =
        repacked(|_, bytes| *bytes = String::from_utf8_lossy(bytes).replace("\"format\":1", "\"format\":2").into());
    assert!(refusal(newer).contains("has format 2"));
    for path in ["files/../../etc/shadow", "/etc/shadow"] {
        assert!(
            refusal(repacked(|name, _| if name == b"etcd.db" {
                *name = path.into()
            }))
            .contains("leads out of it")
        );
    }
    assert!(refusal(b"Dear reader".to_vec()).contains("no backup of kubewright's"));
}

#[test]
fn a_folder_never_has_a_partial_backup_and_loses_only_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let (store, _) = Store::at(folder.path().to_str().unwrap()).unwrap();
    let record = |second: i64| {
        let created = jiff::Timestamp::from_second(second).unwrap();
        let header =
            Header { created, reason: Reason::Schedule, authorities: vec!["ours".into()], ..Header::default() };
        Record { name: format!("{second}.tar.zst"), size: 4, header: Some(header), ..Record::default() }
    };
    assert!(store.put(&record(1), &mut &b"cut"[..]).is_err());
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);

    (1..=3).for_each(|second| store.put(&record(second), &mut &b"data"[..]).unwrap());
    assert!(store.put(&record(3), &mut &b"else"[..]).is_err());
    std::fs::write(folder.path().join("1.tar.zst"), "somebody's own").unwrap();
    assert_eq!(store.prune(record(3).header.as_ref().unwrap(), 1).unwrap(), ["2.tar.zst"]);
    assert_eq!(Vec::from_iter(store.list().unwrap().into_iter().map(|it| it.name)), ["1.tar.zst", "3.tar.zst"]);
}

#[test]
fn a_failing_store_is_named_without_its_signed_url() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", server.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = server.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        let body = "<Error><Code>AccessDenied</Code><StringToSign>made-up-key</StringToSign></Error>";
        write!(stream, "HTTP/1.1 403 Forbidden\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    });
    let variable = |name: &str| match name {
        "AWS_ENDPOINT_URL" => Some(endpoint.clone()),
        "AWS_ACCESS_KEY_ID" | "AWS_SECRET_ACCESS_KEY" => Some("made-up-key".to_owned()),
        _ => None,
    };
    let (store, name) = Store::with_variables("s3://backups/prod/one.tar.zst.age", &variable).unwrap();
    assert_eq!(store.place_of(&name.unwrap()), "s3://backups/prod/one.tar.zst.age");
    for wanted in ["403 Forbidden (AccessDenied)", "cannot be reached"] {
        let said = store.list().unwrap_err().full_message();
        assert!(said.contains(wanted) && !said.contains("made-up-key"), "{said}");
    }
}
