//! A backup is proven when its own API server, with its own keys, reads everything in its snapshot.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;

use jiff::Timestamp;
use kubewright_backup::archive;
use kubewright_catalog::Component;
use kubewright_config::net::parse_ip;
use kubewright_model::backup::{Contents, Proof};
use kubewright_model::component::path_of;
use kubewright_model::journal::FileChange;
use kubewright_model::restore::Seat;
use kubewright_model::sandbox::{Check, Failure};
use kubewright_model::settings::pod_images;
use kubewright_model::{Error, Reporter, Result};
use kubewright_planner::rehearsal::{Cast, Surroundings, set_flag};
use kubewright_planner::restore::fit_for_use;
use serde_json::Value;

use super::PHASE;
use crate::disk::ThisDisk;
use crate::node::images;
use crate::rehearsal::{Future, unpacker};
use crate::sandbox::{self, Images, Sandbox};

/// Opens the archive at its start, decrypted.
pub(super) type Open<'a> = &'a (dyn Fn() -> Result<Box<dyn Read>> + Sync);

/// Where the node cannot try it, a warning says why.
pub(super) fn prove(contents: &Contents, open: Open<'_>, reporter: &dyn Reporter) -> Result<Proof> {
    let Some(snapshot) = &contents.header.snapshot else { return Ok(Proof::Untried) };
    let (at, mut sandbox) = (Timestamp::now(), Sandbox::open(reporter)?);
    let script = script(contents, at, reporter)
        .and_then(|it| sandbox::fits(snapshot.size).then_some(it).ok_or(Failure::OutOfMemory));
    let feed = |input: &mut dyn Write| {
        let copied = open().and_then(|archive| archive::read(archive, input));
        // The archive has been read whole before, so it is the sandbox that has stopped listening.
        copied.map(drop).map_err(|_| io::ErrorKind::BrokenPipe.into())
    };
    let outcome = match script {
        Ok(script) => sandbox.run(script, Some(&feed))?,
        Err(failure) => Err(failure),
    };
    Ok(match outcome {
        Ok(findings) => match findings.failed.iter().find(|(check, _)| matches!(check, Check::List(_))) {
            Some((check, answer)) => Proof::Failed { at, reason: format!("its API server cannot {check}: {answer}") },
            None => Proof::Passed { at, objects: findings.objects.values().sum() },
        },
        Err(failure @ Failure::Program { .. }) => {
            Proof::Failed { at, reason: kubewright_mask::log_line(&Error::from(failure).to_string()) }
        }
        Err(failure) => {
            reporter.warn(&format!("the backup cannot be proven on this node: {}", Error::from(failure)));
            Proof::Untried
        }
    })
}

fn script(
    contents: &Contents,
    now: Timestamp,
    reporter: &dyn Reporter,
) -> Result<kubewright_model::sandbox::Script, Failure> {
    let header = &contents.header;
    let seat = Seat { node: header.node.clone(), address: header.address.clone(), ..Seat::default() };
    let files = fit_for_use(contents, &seat, Arc::new(ThisDisk), now)?;
    let changes = Vec::from_iter(
        files.iter().map(|(path, it)| FileChange::new(path, it.mode | 0o044, None, Some(it.content.clone()))),
    );
    let (future, mut pods) = (Future::with(changes.iter()), BTreeMap::new());
    for component in [Component::Etcd, Component::ApiServer] {
        pods.extend(files.get(&path_of(component)).map(|file| (component, for_any_node(file.content.yaml()))));
    }
    let own = pods.get(&Component::Etcd).and_then(|pod| pod_images(pod).next().map(str::to_owned));
    let release = header.snapshot.as_ref().map(|it| it.etcd.as_str());
    let etcd_image =
        own.or_else(|| Images::any_etcd(release)).ok_or(Failure::Unable("it has no image of etcd".to_owned()))?;
    images::require(
        &crate::local::runtime()?,
        &Vec::from_iter(pods.values().filter_map(|pod| pod_images(pod).next()).map(str::to_owned)),
        PHASE,
        reporter,
    )?;

    let node = Surroundings { disk: &*future.disk, name: &header.node, address: &header.address };
    let addresses = Vec::from_iter(parse_ip(&header.address));
    let mut script =
        Cast { node, pods, etcd_image: etcd_image.clone(), addresses }.produce(future.files, Vec::new())?.script;
    // Every object then comes from the snapshot itself, and none stays in memory.
    script.programs.iter_mut().skip(1).for_each(|server| set_flag(server, "watch-cache", Some("false")));
    script.programs.insert(0, unpacker(&etcd_image, &script.programs));
    script.memory = sandbox::memory_for(header.snapshot.as_ref().map_or(0, |it| it.size));
    Ok(script)
}

/// This node need not have the folders of the one that made the backup.
fn for_any_node(mut pod: Value) -> Value {
    let volumes = pod.pointer_mut("/spec/volumes").and_then(Value::as_array_mut).into_iter().flatten();
    volumes.filter_map(|volume| volume.get_mut("hostPath")?.as_object_mut()).for_each(|path| drop(path.remove("type")));
    pod
}
