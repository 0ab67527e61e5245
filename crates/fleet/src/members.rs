//! etcd's members: giving their space back, and taking back in those that a recovery has left out.

use kubewright_model::Result;
use kubewright_model::etcd::{Member, Survey};
use kubewright_planner::cluster::{Admin, Request, Restoring};

use crate::Operator;

/// It needs no API server.
pub fn defragment(operator: &Operator<'_>, confirmed: bool) -> Result<()> {
    operator.lock_all()?;
    operator
        .reporter
        .output("etcd drops its history, and each member in turn serves nothing while it rewrites its file.\n");
    operator.reporter.require_consent("Compact and defragment etcd?", confirmed)?;
    let first = operator.control_planes().get(..1).unwrap_or_default();
    operator.first_of(first, |place| {
        operator.ask(place, Request::Restoring(Restoring::Defragment)).map_err(|it| operator.failure(place, &it))
    })
}

/// The control planes that run an etcd which is no member of the cluster's.
#[derive(Default)]
pub struct Strays {
    pub places: Vec<usize>,
    members: Vec<Member>,
}

impl Strays {
    /// Among `control_planes`, as `lead` sees etcd. While that has no quorum, none is known to be one.
    pub fn find(operator: &Operator<'_>, lead: usize, control_planes: &[usize]) -> Self {
        let survey = operator.admin::<Survey>(lead, Admin::Etcd).ok();
        let members = Vec::from_iter(survey.into_iter().flat_map(|it| it.0).map(|it| it.member));
        let is_stray = |place| {
            !members.is_empty()
                && operator.ask(place, Request::Restoring(Restoring::IsStray(members.clone()))) == Ok(true)
        };
        let places =
            control_planes.iter().zip(operator.each(control_planes, is_stray)).filter(|it| it.1).map(|it| *it.0);
        Self { places: places.collect(), members }
    }

    /// One at a time, since etcd takes one learner.
    pub fn rejoin(&self, operator: &Operator<'_>) -> Result<()> {
        self.places.iter().try_for_each(|place| {
            operator.proceed()?;
            operator.reporter.step(operator.name(*place), "Making it a member of etcd again");
            operator
                .ask(*place, Request::Restoring(Restoring::Rejoin(self.members.clone())))
                .map_err(|it| operator.failure(*place, &it))
        })
    }
}
