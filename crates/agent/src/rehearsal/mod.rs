//! Before a change restarts anything, what it would start is run in a sandbox, on a copy of the data.

mod control_plane;
mod kubelet;

use std::sync::Arc;
use std::time::SystemTime;

use kubewright_catalog::Component;
use kubewright_config::Documents;
use kubewright_model::files::Files;
use kubewright_model::incoming::Incoming;
use kubewright_model::journal::{Change, FileChange};
use kubewright_model::sandbox::{Failure, Substitutes};
use kubewright_model::{Error, Reporter, Result};
use kubewright_planner::rehearsal::Rehearsal;
use kubewright_render::resolve;

pub(crate) use control_plane::{pod_tokens, unpacker};

use crate::disk::ThisDisk;
use crate::node::watch::traced;

pub(crate) const PHASE: &str = "rehearsal";
/// Signs that a program ended for want of something beyond the node.
const OUTSIDE: [&str; 4] = ["network is unreachable", "no such host", ": lookup ", "server misbehaving"];

/// A node's disk as it will be, and the files in which that differs from the present one.
pub(crate) struct Future {
    pub disk: Arc<dyn Files>,
    pub files: Substitutes,
}

impl Future {
    pub fn with<'a>(files: impl Iterator<Item = &'a FileChange>) -> Self {
        let real =
            |file: &FileChange| FileChange::new(resolve(&ThisDisk, &file.path).0, file.mode, None, file.after.clone());
        let mut incoming = Incoming { files: files.map(real).collect(), ..Incoming::default() };
        let substitute =
            |file: &FileChange| (file.path.clone(), file.after.clone().map(|content| (content, file.mode)));
        let files = incoming.files.iter().map(substitute).collect();
        incoming.files.retain(|file| file.after.is_some());
        Self { disk: incoming.over(Arc::new(ThisDisk), SystemTime::now()), files }
    }
}

/// Fails if something that `change` starts does not work. The node has the images, and nothing on it is touched.
pub(crate) fn hold(change: &Change, documents: &Documents, when: Rehearsal, reporter: &dyn Reporter) -> Result<()> {
    if !when.is_due() {
        return Ok(());
    }
    let future = Future::with(change.files());
    let judge = |outcome: Result<(), Failure>| match outcome {
        Ok(()) => Ok(()),
        Err(Failure::Program { name, cause, .. }) if OUTSIDE.iter().any(|sign| cause.contains(sign)) => {
            reporter.warn(&format!("the rehearsal proves nothing beyond where {name} needs the network: {cause}"));
            Ok(())
        }
        Err(Failure::Program { name, event, cause }) => {
            let component = Component::from_name(&name).unwrap_or(Component::Etcd);
            let verdict = format!("the rehearsal failed, so nothing was changed: {name} {event}: {cause}");
            Err(traced(documents, component, &event, &cause, &verdict)
                .unwrap_or_else(|| Error::with_help(verdict, "mend that; --skip-rehearsal goes on regardless")))
        }
        Err(failure) if when == Rehearsal::Now => Err(Error::new(format!("cannot rehearse: {}", Error::from(failure)))),
        // The journal still undoes a change that fails.
        Err(failure) => {
            reporter.warn(&format!("this change is not rehearsed: {}", Error::from(failure)));
            Ok(())
        }
    };
    judge(kubelet::rehearse(change, &future, reporter)?)?;
    judge(control_plane::rehearse(change, &future, reporter)?)
}
