//! The backups in this node's folder, and those on their way to or from an operator.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;

use kubewright_backup::{Store, archive};
use kubewright_catalog::Component;
use kubewright_host::disk;
use kubewright_model::backup::{Contents, Header, Order, PART_BYTES, Proof, Reason, Record, SnapshotFacts};
use kubewright_model::component::path_of;
use kubewright_model::files::Content;
use kubewright_model::places::{BACKUPS, TRANSIT};
use kubewright_model::settings::pod_image;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_render::{POD_COMPONENTS, paths};

use super::{gather, own_store, proof};

const OUTGOING: &str = "outgoing";
const INCOMING: &str = "incoming";

fn in_transit(name: &str) -> String {
    paths::join(TRANSIT, name)
}

/// With them are the folders and the bare snapshots that the first release's upgrades left.
pub fn list() -> Result<Vec<Record>> {
    let mut records = own_store().list()?;
    for name in disk::list(BACKUPS)?.iter().filter_map(|path| path.file_name()?.to_str()) {
        let size = loose_snapshot(name).and_then(|path| std::fs::metadata(path).ok()).map(|file| file.len());
        records.extend(size.map(|size| Record { name: name.to_owned(), size, ..Record::default() }));
    }
    Ok(records)
}

fn loose_snapshot(name: &str) -> Option<String> {
    let path = format!("{BACKUPS}/{}", paths::file_name(name));
    Some(if name.ends_with(".db") { path } else { format!("{path}/etcd.db") }).filter(|path| disk::exists(path))
}

/// They hold no key, and the node is about to drop the last that reads them.
pub(crate) fn give_keys_to_loose_snapshots(encryption_config: &Content) -> Result<()> {
    let all = list()?.into_iter().filter_map(|record| Some(keys_of(&loose_snapshot(&record.name)?)));
    Ok(all.filter(|path| !disk::exists(path)).try_for_each(|path| disk::write(path, &encryption_config.0, 0o600))?)
}

fn keys_of(snapshot: &str) -> String {
    format!("{snapshot}.keys.yaml")
}

/// Makes a backup for an operator to fetch.
pub fn write_exported(order: &Order, reporter: &dyn Reporter) -> Result<Record> {
    if order.recipients.is_empty() {
        return Err(super::backup_must_be_encrypted());
    }
    clear()?;
    let record = super::create(order, &Store::Folder(TRANSIT.into()), None, reporter)?;
    disk::rename(in_transit(&record.name), in_transit(OUTGOING))?;
    Ok(record)
}

/// Has a backup of the node's folder ready to be fetched. A loose snapshot gets the files that the node has now.
pub fn export(name: &str, reporter: &dyn Reporter) -> Result<()> {
    let (outgoing, doing) = (in_transit(OUTGOING), format!("cannot read the backup {name}"));
    disk::create_folder(TRANSIT, 0o700)?;
    disk::remove(&outgoing)?;
    let Some(path) = loose_snapshot(name) else {
        return std::os::unix::fs::symlink(paths::join(BACKUPS, paths::file_name(name)), outgoing).context(doing);
    };
    let mut contents = gather::files(Reason::Upgrade, reporter)?;
    for component in POD_COMPONENTS {
        let old = disk::read_optional(format!("{}/manifests/{component}.yaml", paths::parent(&path)))?;
        contents
            .files
            .get_mut(&path_of(component))
            .zip(old)
            .into_iter()
            .for_each(|(file, old)| file.content = Content(old));
    }
    if let Some(keys) = disk::read_optional(keys_of(&path))? {
        let configs =
            contents.files.values_mut().filter(|file| file.content.yaml()["kind"] == "EncryptionConfiguration");
        configs.for_each(|file| file.content = Content(keys.clone()));
    }
    let tag = |component| contents.files.get(&path_of(component)).map(|it| pod_image(&it.content.yaml()).1.to_owned());
    let mut snapshot = File::open(&path).context(&doing)?;
    let facts = SnapshotFacts {
        etcd: tag(Component::Etcd).unwrap_or_default(),
        size: snapshot.metadata().context(&doing)?.len(),
        ..Default::default()
    };
    contents.header = Header {
        created: Record { name: name.to_owned(), ..Record::default() }.created().unwrap_or_default(),
        kubernetes: tag(Component::ApiServer).unwrap_or_default(),
        snapshot: Some(facts),
        // The data may be from before any of the present keys.
        trust: String::new(),
        ..contents.header.clone()
    };
    Ok(disk::write_with(outgoing, 0o600, |file| archive::write(&contents, Some(&mut snapshot), file).map(drop))?)
}

/// The next part of what is ready to be fetched. It is empty at the end.
pub fn read_exported(offset: u64) -> Result<Content> {
    let (mut file, mut part) = (File::open(in_transit(OUTGOING)).context("cannot read the backup")?, Vec::new());
    file.seek(SeekFrom::Start(offset))
        .and_then(|_| file.take(PART_BYTES).read_to_end(&mut part))
        .context("cannot read the backup")?;
    Ok(Content(part))
}

/// Keeps a part of an archive that an operator sends, decrypted.
pub fn receive(offset: u64, part: &Content) -> Result<()> {
    disk::create_folder(TRANSIT, 0o700)?;
    let file = OpenOptions::new().write(true).create(true).truncate(offset == 0).mode(0o600).open(in_transit(INCOMING));
    file.and_then(|mut file| file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(&part.0)))
        .context("cannot keep the backup")
}

/// Reads the archive that has been received, with its snapshot going to `snapshot`.
pub fn received(snapshot: &mut dyn Write) -> Result<Contents> {
    archive::read(open_received()?, snapshot)
}

fn open_received() -> Result<Box<dyn Read>> {
    File::open(in_transit(INCOMING))
        .map(|file| Box::new(file) as _)
        .map_err(|_| Error::new("the backup has not arrived, or is empty"))
}

/// Fails unless the archive that has been received is whole.
pub fn examine_received(proves: bool, reporter: &dyn Reporter) -> Result<(Header, Proof)> {
    let contents = received(&mut io::sink())?;
    let proof = if proves { proof::prove(&contents, &open_received, reporter)? } else { Proof::Untried };
    Ok((contents.header, proof))
}

/// Removes all that is on its way.
pub fn clear() -> Result<()> {
    Ok(disk::remove_tree(TRANSIT).map(drop)?)
}
