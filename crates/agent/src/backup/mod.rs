//! Making a backup on this control plane.

mod gather;
mod kept;
mod proof;

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::Path;
use std::time::Duration;

use kubewright_backup::{Partial, Recipients, Store, archive, opened};
use kubewright_host::{etcd, poll, system};
use kubewright_model::backup::{self, Contents, KEPT_BEFORE_CHANGES, Order, Proof, Reason, Record, SnapshotFacts};
use kubewright_model::places::BACKUPS;
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::words::sized;

pub(crate) use kept::give_keys_to_loose_snapshots;
pub use kept::{clear, examine_received, export, list, read_exported, receive, received, write_exported};

use crate::etcd::Cluster;

const PHASE: &str = "backup";
/// A backup must not be what fills the disk that etcd writes to.
const SPARE_BYTES: u64 = 256 << 20;

/// The node's own folder.
pub fn own_store() -> Store {
    Store::Folder(BACKUPS.into())
}

/// Writes a backup to `store`, under `name` if there is one, and proves it. One that fails its proof is kept too.
pub fn create(order: &Order, store: &Store, name: Option<String>, reporter: &dyn Reporter) -> Result<Record> {
    let (mut recipients, is_encrypted) = (Recipients::parse(&order.recipients)?, !order.recipients.is_empty());
    let folder = if let Store::Folder(folder) = store { Some(folder.as_path()) } else { None };
    if !is_encrypted && folder.is_none_or(system::is_on_network) {
        return Err(backup_must_be_encrypted());
    }
    store.require_room(name.as_deref())?;
    let mut contents = gather::files(order.reason, reporter)?;
    let mut snapshot = snapshot(&mut contents, reporter)?;
    let name = name.unwrap_or_else(|| backup::name(&contents.header.node, contents.header.created, is_encrypted));

    let (doing, identity) = (format!("cannot write {}", store.place_of(&name)), recipients.add_passing_key());
    let spool = folder.unwrap_or(Path::new(BACKUPS));
    let partial = Partial::begin(spool).context(&doing)?;
    let mut watched = snapshot.as_mut().map(|snapshot| Watched { snapshot, folder: spool, since_look: u64::MAX });
    let written = recipients.seal(BufWriter::new(partial.file())).and_then(|output| {
        let output = archive::write(&contents, watched.as_mut().map(|it| it as _), output)?.finish()?;
        output.into_inner().map_err(io::IntoInnerError::into_error)?.metadata()
    });
    poll::stop_if_interrupted()?;
    let size = written.context(&doing)?.len();

    let reread = || opened(partial.reopen().context("cannot read the backup")?, &identity);
    let proof = if order.skips_proof {
        Proof::Untried
    } else {
        proof::prove(&archive::read(reread()?, &mut io::sink())?, &reread, reporter)?
    };
    let record = Record { name, size, is_encrypted, proof, header: Some(contents.header) };
    match folder {
        Some(folder) => {
            partial.name(&folder.join(&record.name), false).context(doing).and_then(|()| store.note(&record))?
        }
        None => store.put(&record, &mut partial.reopen().context(doing)?)?,
    }
    Ok(record)
}

/// The backup before an upgrade or a rotation, in the node's own folder. The last few of each are kept.
pub fn before_change(
    reason: Reason,
    name: Option<String>,
    skips_proof: bool,
    reporter: &dyn Reporter,
) -> Result<Record> {
    let store = own_store();
    let record = create(&Order { reason, skips_proof, ..Order::default() }, &store, name, reporter)?;
    reporter.step(PHASE, &format!("Wrote {} ({})", store.place_of(&record.name), sized(record.size)));
    tell_proof(&record, reporter);
    prune(&store, &record, KEPT_BEFORE_CHANGES, reporter);
    Ok(record)
}

/// Proves a backup of the node's own folder. The change that it preceded is made, so a failure is only a warning.
pub(crate) fn prove_kept(record: Record, reporter: &dyn Reporter) {
    let (store, path) = (own_store(), Path::new(BACKUPS).join(&record.name));
    let open = || File::open(&path).map(|file| Box::new(file) as _).context("cannot read the backup");
    let prove = || {
        let proof = proof::prove(&archive::read(open()?, &mut io::sink())?, &open, reporter)?;
        let record = Record { proof, ..record };
        store.note(&record).map(|()| tell_proof(&record, reporter))
    };
    if let Err(error) = prove() {
        reporter.warn(&format!("the backup is not proven: {}", error.full_message()));
    }
}

fn tell_proof(record: &Record, reporter: &dyn Reporter) {
    match &record.proof {
        Proof::Untried => {}
        Proof::Passed { .. } => reporter.step(PHASE, &format!("{} is {}", record.name, record.proof)),
        Proof::Failed { reason, .. } => reporter.warn(&format!("{} may not be restorable: {reason}", record.name)),
    }
}

/// The backup is made, so failing to remove older ones is no failure.
pub fn prune(store: &Store, newest: &Record, keep: usize, reporter: &dyn Reporter) {
    match newest.header.as_ref().map_or(Ok(Vec::new()), |header| store.prune(header, keep)) {
        Ok(names) => names.iter().for_each(|name| reporter.step(PHASE, &format!("Removed the older {name}"))),
        Err(error) => reporter.warn(&error.full_message()),
    }
}

pub fn backup_must_be_encrypted() -> Error {
    Error::with_help(
        "a backup holds every Secret and the cluster's keys, so it leaves its node only encrypted",
        "add --recipient with a public key of age's or ssh's",
    )
}

/// From a member that a quorum stands behind, since any other may be out of date.
fn snapshot(contents: &mut Contents, reporter: &dyn Reporter) -> Result<Option<etcd::Snapshot>> {
    let begin = || {
        let client = Cluster::of_this_node()?.with_peers().with_patience(Duration::from_secs(5)).client()?;
        let doing = "cannot get a snapshot of etcd";
        let (status, members, snapshot) =
            (client.status().context(doing)?, client.members().context(doing)?, client.snapshot().context(doing)?);
        let members = members.into_iter().filter_map(|it| Some((it.name, it.peer_urls.into_iter().next()?))).collect();
        Ok::<_, Error>((
            SnapshotFacts { etcd: status.version, revision: status.header.revision, size: snapshot.size, members },
            snapshot,
        ))
    };
    let (facts, snapshot) = match begin() {
        Err(error) if contents.header.has_external_etcd => {
            reporter.warn(&format!(
                "this backup holds no data, which is then for etcd's owner to save: {}",
                error.full_message()
            ));
            (None, None)
        }
        begun => begun.map(Some)?.unzip(),
    };
    contents.header.snapshot = facts;
    Ok(snapshot)
}

/// A snapshot that ends with an error before the disk that it is written to is full.
struct Watched<'a> {
    snapshot: &'a mut etcd::Snapshot,
    folder: &'a Path,
    since_look: u64,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.since_look > SPARE_BYTES / 16 {
            self.since_look = 0;
            let is_shared =
                system::is_same_disk(self.folder, "/var/lib") || system::is_same_disk(self.folder, "/var/lib/etcd");
            if is_shared && system::space(self.folder).is_ok_and(|space| space.free < SPARE_BYTES) {
                return Err(io::Error::other("the disk is nearly full, and what is left is the node's own"));
            }
        }
        self.snapshot.read(buffer).inspect(|count| self.since_look += *count as u64)
    }
}
