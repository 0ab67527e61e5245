//! Makes a member's new data and files beside the present ones, with the programs of its own image.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::chown;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use kubewright_catalog::Component;
use kubewright_executor::restore::{staged_data, staged_file};
use kubewright_host::{disk, system};
use kubewright_model::backup::KeptFile;
use kubewright_model::component::path_of;
use kubewright_model::json::{items, text};
use kubewright_model::places::RESTORING;
use kubewright_model::restore::{Intent, Seat, Staged, StagedFile};
use kubewright_model::sandbox::{Goal, Program, SNAPSHOT, Script, Source, Volume};
use kubewright_model::settings::{pod_flag, pod_images};
use kubewright_model::{Context, Error, Reporter, Result};
use kubewright_planner::rehearsal::lone_etcd;
use kubewright_planner::restore::{files_for, fit_for_use};
use kubewright_planner::words::sized;
use kubewright_render::{POD_COMPONENTS, PodView, kubelet_flags_file, parse_kubelet_flags_file, paths};
use serde_json::Value;
use walkdir::WalkDir;

use super::look::data_dir;
use super::{PHASE, manifest};
use crate::backup;
use crate::disk::ThisDisk;
use crate::node::images;
use crate::sandbox::{self, Sandbox};

/// etcd's log, and what must be left for an etcd that still runs.
const SPARE_BYTES: u64 = 384 << 20;

pub(super) fn stage(intent: &Intent, own: &str, reporter: &dyn Reporter) -> Result<Staged> {
    let seat = intent.seats.iter().find(|seat| seat.node == own).context("it has no part in this restore")?;
    disk::remove_tree(RESTORING)?;
    disk::create_folder(RESTORING, 0o700)?;
    let staged = if intent.backup.is_some() { from_backup(intent, seat, reporter) } else { from_own_data(reporter) };
    staged.inspect_err(|_| drop(disk::remove_tree(RESTORING)))
}

fn from_backup(intent: &Intent, seat: &Seat, reporter: &dyn Reporter) -> Result<Staged> {
    let contents = backup::received(&mut io::sink())?;
    let mut pods = POD_COMPONENTS.into_iter().map(|it| Ok((it, manifest(it)?))).collect::<Result<BTreeMap<_, _>>>()?;
    let mut files =
        files_for(fit_for_use(&contents, seat, Arc::new(ThisDisk), Timestamp::now())?, seat, &ThisDisk, &pods)?;
    name_kubelet(&mut files, seat);
    for (component, pod) in &mut pods {
        files.get(&path_of(*component)).into_iter().flatten().for_each(|file| *pod = file.content.yaml());
    }
    images::require(
        &crate::local::runtime()?,
        &Vec::from_iter(pods.values().flat_map(pod_images).map(str::to_owned)),
        PHASE,
        reporter,
    )?;
    let mut staged = Staged::default();
    for (path, file) in files {
        file.iter().try_for_each(|file| disk::write(staged_file(&path), &file.content.0, 0o600))?;
        staged.files.push(StagedFile {
            path,
            mode: file.as_ref().map(|it| it.mode),
            owner: file.map_or([0, 0], |it| it.owner),
        });
    }
    for volume in
        pods.values().flat_map(|pod| items(pod, "/spec/volumes")).filter(|it| it["hostPath"]["type"] == "Directory")
    {
        disk::create_folder(text(volume, "/hostPath/path"), 0o755)?;
    }
    let Some(snapshot) = contents.header.snapshot.filter(|_| !intent.has_external_etcd) else { return Ok(staged) };

    let etcd = pods.get(&Component::Etcd).unwrap_or(&Value::Null);
    let members = intent.seats.iter().flat_map(|it| it.peer_url.split(',').map(|url| format!("{}={url}", it.member)));
    let words = [
        format!("--name={}", seat.member),
        format!("--initial-advertise-peer-urls={}", seat.peer_url),
        format!("--initial-cluster={}", Vec::from_iter(members).join(",")),
        // With another token it is another cluster, to which no old member can speak.
        format!("--initial-cluster-token={}", intent.id()),
        format!("--bump-revision={}", intent.bump),
    ];
    let command = ["etcdutl", "snapshot", "restore", SNAPSHOT, "--data-dir=new", "--mark-compacted"].map(str::to_owned);
    staged.data_dir = in_staging(etcd, 2 * snapshot.size, |folder| {
        let mut file = File::create(format!("{folder}/{SNAPSHOT}")).context("cannot unpack the snapshot")?;
        backup::received(&mut file).and_then(|_| file.flush().context("cannot unpack the snapshot"))?;
        let unpacker = Program {
            name: "etcdutl".to_owned(),
            image: PodView::new(Component::Etcd, etcd).image,
            words: command.into_iter().chain(words).collect(),
            working_dir: "/data".to_owned(),
            volumes: vec![Volume::new("/data", Source::Real(folder.to_owned()))],
            ..Program::default()
        };
        let script =
            Script { programs: vec![unpacker], memory: sandbox::memory_for(snapshot.size), ..Script::default() };
        Sandbox::open(reporter)?.run(script, None)?.map_err(Error::from).context("cannot unpack the snapshot")?;
        disk::remove(format!("{folder}/{SNAPSHOT}"))?;
        Ok(disk::rename(format!("{folder}/new/member"), format!("{folder}/member"))?)
    })?;
    Ok(Staged { revision: Some(snapshot.revision), ..staged })
}

/// etcd keeps its ids, and removes the other members. So one that comes back is told that it was removed, and stops.
/// The second start shows that the result runs without the flag.
fn from_own_data(reporter: &dyn Reporter) -> Result<Staged> {
    let (etcd, mut revision) = (manifest(Component::Etcd)?, None);
    let present = format!("{}/member", data_dir(&etcd).context("its etcd manifest names no data-dir")?);
    let size =
        WalkDir::new(&present).into_iter().flatten().filter_map(|it| it.metadata().ok()).map(|it| it.len()).sum();
    let data_dir = in_staging(&etcd, size, |folder| {
        copy_folder(Path::new(&present), Path::new(&format!("{folder}/member")))
            .context(format!("cannot copy {present}"))?;
        let mut alone = lone_etcd(&PodView::new(Component::Etcd, &etcd).image, Source::Real(folder.to_owned()));
        alone.words.extend(pod_flag(&etcd, "name").map(|name| format!("--name={name}")));
        let forced =
            Program { words: [&alone.words[..], &["--force-new-cluster".to_owned()]].concat(), ..alone.clone() };
        let script = Script {
            programs: vec![forced, alone],
            goal: Goal::Lead,
            memory: sandbox::memory_for(size),
            ..Script::default()
        };
        match Sandbox::open(reporter)?.run(script, None)? {
            Ok(findings) => revision = Some(findings.revision),
            Err(failure @ kubewright_model::sandbox::Failure::Program { .. }) => {
                reporter.warn(&format!("its data is of no use: {}", Error::from(failure)))
            }
            Err(failure) => return Err(failure.into()),
        }
        Ok(())
    })?;
    revision.inspect(|revision| reporter.step(PHASE, &format!("Its data is at revision {revision}")));
    Ok(Staged { data_dir, revision, files: Vec::new() })
}

/// Has `fill` make the folder `member` in a fresh staging folder, and gives etcd's data folder.
fn in_staging(etcd: &Value, needed: u64, fill: impl FnOnce(&str) -> Result<()>) -> Result<String> {
    let unusual = ["wal-dir", "config-file"].into_iter().find(|flag| pod_flag(etcd, flag).is_some());
    let data_dir = data_dir(etcd).filter(|_| unusual.is_none());
    let data_dir =
        data_dir.context(format!("etcd must keep all in one --data-dir, and has --{}", unusual.unwrap_or("none")))?;
    let folder = staged_data(&data_dir);
    disk::create_folder(&data_dir, 0o700)?;
    disk::remove_tree(&folder)?;
    let (free, needed) = (system::space(&data_dir).context("cannot look at the disk")?.free, needed + SPARE_BYTES);
    if free < needed {
        return Err(Error::new(format!(
            "the disk of {data_dir} is too full: it needs {}, and has {}",
            sized(needed),
            sized(free)
        )));
    }
    disk::create_folder(&folder, 0o700)?;
    let user = ["/spec/containers/0", "/spec"]
        .iter()
        .find_map(|at| etcd.pointer(&format!("{at}/securityContext/runAsUser"))?.as_u64());
    let settle = |path: &Path| {
        chown(path, user.and_then(|id| id.try_into().ok()), None).and_then(|()| File::open(path)?.sync_all())
    };
    let filled = fill(&folder).and_then(|()| {
        let mut all = WalkDir::new(&folder)
            .into_iter()
            .flatten()
            .map(walkdir::DirEntry::into_path)
            .chain([data_dir.clone().into()]);
        all.try_for_each(|path| settle(&path)).context(format!("cannot write {folder}"))
    });
    filled.inspect_err(|_| drop(disk::remove_tree(&folder))).map(|()| data_dir)
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            disk::create_folder(&target, 0o700).map_err(io::Error::other)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}

/// A kubelet takes the host's name, unless it is told another.
fn name_kubelet(files: &mut BTreeMap<String, Option<KeptFile>>, seat: &Seat) {
    let Some(Some(file)) = files.get_mut(paths::KUBELET_FLAGS).filter(|_| system::hostname() != seat.node) else {
        return;
    };
    let mut flags = parse_kubelet_flags_file(&String::from_utf8_lossy(&file.content.0));
    flags.retain(|flag| flag.name != "hostname-override");
    flags.push(kubewright_config::Arg::new("hostname-override", &seat.node));
    file.content = kubelet_flags_file(&flags).into();
}
