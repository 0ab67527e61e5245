//! The order in which `join` really does its work, so that it works while Kubernetes starts.

use kubewright_model::phase::Chosen;

use super::Step;

/// A phase, or a piece of work between two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Work {
    Phase(Step),
    /// Only a healthy kubelet is sure to notice a manifest at once.
    AwaitKubelet,
    /// The rest of [`Step::StaticPods`], which itself writes the API server's.
    WriteControllers,
}

/// With `head_start`, the kubelet starts while keys are made.
pub(super) fn of(chosen: &Chosen<Step>, head_start: bool) -> Vec<Work> {
    let mut works: Vec<Work> = chosen.iter().map(|(_, step)| Work::Phase(step)).collect();
    if head_start {
        // With the kubelet already running, etcd must be checked before a manifest is written.
        works.sort_by_key(|work| match work {
            Work::Phase(Step::DownloadCertificates | Step::StartKubelet) => 0,
            Work::Phase(Step::Certificates | Step::Kubeconfigs | Step::CheckEtcd) => 1,
            _ => 2,
        });
    }
    let place = |step| works.iter().position(|work| *work == Work::Phase(step));
    let Some(api_server) = place(Step::StaticPods) else { return works };
    // All else waits for etcd and the API server, so they get the cores first.
    let etcd = place(Step::JoinEtcd { before_bootstrap: true }).filter(|_| head_start);
    works.insert(etcd.unwrap_or(api_server) + 1, Work::WriteControllers);
    if head_start {
        works.insert(api_server, Work::AwaitKubelet);
    }
    works
}

#[cfg(test)]
mod tests {
    use super::Work::{AwaitKubelet, Phase, WriteControllers};
    use super::*;
    use crate::join::PHASES;
    use kubewright_model::phase::Selection;

    fn works(skipped: &[&str], head_start: bool) -> Vec<Work> {
        let skipped: Vec<String> = skipped.iter().map(ToString::to_string).collect();
        of(&Selection::default().of(PHASES, &skipped).unwrap(), head_start)
    }

    fn has_run(works: &[Work], run: &[Work]) -> bool {
        works.windows(run.len()).any(|window| window == run)
    }

    #[test]
    fn with_a_head_start_etcd_is_checked_first_and_the_controllers_come_last() {
        let works = works(&[], true);
        assert_eq!(works[..2], [Phase(Step::DownloadCertificates), Phase(Step::StartKubelet)]);
        let etcd = Phase(Step::JoinEtcd { before_bootstrap: true });
        assert!(has_run(&works, &[AwaitKubelet, Phase(Step::StaticPods), etcd, WriteControllers]), "{works:?}");
        let at = |step| works.iter().position(|work| *work == Phase(step)).unwrap();
        assert!(at(Step::CheckEtcd) < at(Step::StaticPods));
    }

    #[test]
    fn otherwise_the_controllers_come_with_the_api_server_or_not_at_all() {
        for works in [works(&[], false), works(&["etcd-join"], true)] {
            assert!(has_run(&works, &[Phase(Step::StaticPods), WriteControllers]), "{works:?}");
        }
        assert!(!works(&[], false).contains(&AwaitKubelet));
        assert!(!works(&["control-plane-prepare/control-plane"], true).contains(&WriteControllers));
    }
}
