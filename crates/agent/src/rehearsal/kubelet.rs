//! A second kubelet must not come near the node. So it runs only until it has read and validated its settings.

use kubewright_catalog::Component;
use kubewright_config::Arg;
use kubewright_host::disk;
use kubewright_model::journal::{Action, Change};
use kubewright_model::kubelet::written_flags;
use kubewright_model::sandbox::{Failure, Goal, Program, Script, Source, Volume};
use kubewright_model::{Reporter, Result};
use kubewright_render::{paths, resolve};

use super::{Future, PHASE};
use crate::disk::ThisDisk;
use crate::probes::{observe_node, running_kubelet};
use crate::sandbox::{self, Sandbox};
use crate::{local, node};

/// It says this once its settings have passed, before it looks for its runtime.
const VALIDATED: &str = "Kubelet version";
/// The runtime's socket and Pods' volumes are in none of them.
const FOLDERS: [&str; 7] = ["/usr", "/etc", "/opt", "/srv", "/var/log", paths::KUBERNETES_DIR, paths::KUBELET_DIR];

pub(super) fn rehearse(change: &Change, future: &Future, reporter: &dyn Reporter) -> Result<Result<(), Failure>> {
    let has_new_settings = |action: &Action| matches!(action, Action::Kubelet(files) if files.iter().any(|it| paths::parent(&it.path) == paths::KUBELET_DIR));
    if !change.actions().any(has_new_settings) {
        return Ok(Ok(()));
    }
    let program =
        kubewright_host::systemd::program(node::kubelet::UNIT).ok().flatten().filter(|path| path.ends_with("kubelet"));
    let Some(program) = program.filter(|_| running_kubelet().is_some()) else {
        return Ok(Ok(()));
    };
    let from_unit = observe_node(&local::name()?, &local::cri_socket()?)?.kubelet_flags_from_unit();
    let flags = written_flags(&*future.disk)?.into_iter().chain(from_unit);
    let words = flags.map(|Arg { name, value }| format!("--{name}={value}"));
    let copy = |path: &str| Volume::new(path, Source::Copy(resolve(&ThisDisk, path).0));
    let own = Volume { read_only: true, ..Volume::new("/kubelet", Source::Real(program.display().to_string())) };
    let kubelet = Program {
        name: Component::Kubelet.to_string(),
        words: ["/kubelet".to_owned()].into_iter().chain(words).collect(),
        volumes: FOLDERS.into_iter().filter(|path| disk::exists(path)).map(copy).chain([own]).collect(),
        ..Program::default()
    };
    let (goal, memory) = (Goal::Say(VALIDATED.to_owned()), sandbox::memory_for(0));
    let addresses = kubewright_host::system::addresses().unwrap_or_default();
    let script =
        Script { programs: vec![kubelet], goal, files: future.files.clone(), memory, addresses, ..Script::default() };
    Ok(match Sandbox::open(reporter)?.run(script, None)? {
        Ok(_) => {
            reporter.step(PHASE, "The kubelet takes its new settings; it was not run beyond reading them");
            Ok(())
        }
        Err(Failure::Program { cause, .. }) if names_unseen_file(&cause) => {
            Err(Failure::Unable(format!("the kubelet says: {cause}")))
        }
        Err(failure) => Err(failure),
    })
}

/// Whether it misses a file that the node has, in a folder that the sandbox lacks.
fn names_unseen_file(cause: &str) -> bool {
    let path = cause.split_once(": no such file").and_then(|(before, _)| before.rsplit(' ').next());
    path.is_some_and(|path| path.starts_with('/') && disk::exists(path))
}
