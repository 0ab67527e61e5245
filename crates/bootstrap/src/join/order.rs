//! The order in which `join` really does its work, so that it works while Kubernetes starts.

use kubewright_model::phase::Chosen;

use super::Step;

/// A phase, or a piece of work between two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Phase(Step),
    /// Only a healthy kubelet is sure to notice a manifest at once.
    AwaitKubelet,
    /// The rest of [`Step::StaticPods`], which itself writes the API server's.
    WriteControllers,
}

/// With `head_start`, the kubelet starts while keys are made.
pub(super) fn of(chosen: &Chosen<Step>, head_start: bool) -> Vec<Turn> {
    let mut turns: Vec<Turn> = chosen.iter().map(|(_, step)| Turn::Phase(step)).collect();
    if head_start {
        // With the kubelet already running, etcd must be checked before a manifest is written.
        turns.sort_by_key(|turn| match turn {
            Turn::Phase(Step::DownloadCertificates | Step::StartKubelet) => 0,
            Turn::Phase(Step::Certificates | Step::Kubeconfigs | Step::CheckEtcd) => 1,
            _ => 2,
        });
    }
    let place = |step| turns.iter().position(|turn| *turn == Turn::Phase(step));
    let Some(api_server) = place(Step::StaticPods) else { return turns };
    // All else waits for etcd and the API server, so they get the cores first.
    let etcd = place(Step::JoinEtcd { before_bootstrap: true }).filter(|_| head_start);
    turns.insert(etcd.unwrap_or(api_server) + 1, Turn::WriteControllers);
    if head_start {
        turns.insert(api_server, Turn::AwaitKubelet);
    }
    turns
}

#[cfg(test)]
mod tests {
    use super::Turn::{AwaitKubelet, Phase, WriteControllers};
    use super::*;
    use crate::join::PHASES;
    use kubewright_model::phase::Selection;

    fn turns(skipped: &[&str], head_start: bool) -> Vec<Turn> {
        let skipped: Vec<String> = skipped.iter().map(ToString::to_string).collect();
        of(&Selection::default().of(PHASES, &skipped).unwrap(), head_start)
    }

    fn has_run(turns: &[Turn], run: &[Turn]) -> bool {
        turns.windows(run.len()).any(|window| window == run)
    }

    #[test]
    fn with_a_head_start_etcd_is_checked_first_and_the_controllers_come_last() {
        let turns = turns(&[], true);
        assert_eq!(turns[..2], [Phase(Step::DownloadCertificates), Phase(Step::StartKubelet)]);
        let etcd = Phase(Step::JoinEtcd { before_bootstrap: true });
        assert!(has_run(&turns, &[AwaitKubelet, Phase(Step::StaticPods), etcd, WriteControllers]), "{turns:?}");
        let at = |step| turns.iter().position(|turn| *turn == Phase(step)).unwrap();
        assert!(at(Step::CheckEtcd) < at(Step::StaticPods));
    }

    #[test]
    fn otherwise_the_controllers_come_with_the_api_server_or_not_at_all() {
        for turns in [turns(&[], false), turns(&["etcd-join"], true)] {
            assert!(has_run(&turns, &[Phase(Step::StaticPods), WriteControllers]), "{turns:?}");
        }
        assert!(!turns(&[], false).contains(&AwaitKubelet));
        assert!(!turns(&["control-plane-prepare/control-plane"], true).contains(&WriteControllers));
    }
}
