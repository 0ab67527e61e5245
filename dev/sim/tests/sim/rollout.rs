//! `--all-nodes` runs to its end, with a mishap at every call.

use kubewright_catalog::Component;
use kubewright_fleet::NodeState;
use kubewright_planner::desired::{Desired, Terms};
use kubewright_sim::{Cluster, Mishap, Rolled};
use proptest::prelude::{Just, Strategy};
use proptest::prop_oneof;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::encryption;
use crate::fixtures::*;

const ISSUER: &str = "https://issuer.example.test";

fn applying(cluster: &Cluster, changes: &str, terms: &Terms) -> (Desired, String) {
    (cluster.desired("node1", &file(changes), terms).unwrap(), file(changes))
}

fn roll(cluster: &mut Cluster, (desired, text): &(Desired, String), mishap: Option<(usize, Mishap)>) -> Rolled {
    let rolled = cluster.roll_out(desired, text, mishap);
    assert!(!cluster.has_lost_quorum && !cluster.has_lost_key && !rolled.had_two_operators, "{mishap:?}");
    rolled
}

fn states(rolled: &Rolled) -> Vec<NodeState> {
    rolled.facts.nodes.iter().map(NodeState::of).collect()
}

/// Whatever befalls a run, the same command then brings every node to where an undisturbed one does.
fn survives_a_mishap_at_every_call(before: &Cluster, request: &(Desired, String)) -> Cluster {
    let running = |cluster: &Cluster| -> Vec<_> {
        cluster.nodes.values().flat_map(|node| node.running.values().map(|process| process.file.clone())).collect()
    };
    let mut after = before.clone();
    let Rolled { end, calls, .. } = roll(&mut after, request, None);
    end.unwrap();
    let (mut again, starts) = (after.clone(), after.starts.clone());
    assert!(states(&roll(&mut again, request, None)).iter().all(|state| *state == NodeState::UpToDate));
    assert_eq!(again.starts, starts, "a second run does nothing");

    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() });
    let kinds = prop_oneof![
        Just(Mishap::Unreachable),
        Just(Mishap::AnswerLost),
        Just(Mishap::MemberDies),
        Just(Mishap::Supplanted),
        (0..60usize).prop_map(Mishap::PowerCut),
    ];
    for call in 0..calls {
        let (mut cluster, mishap) = (before.clone(), kinds.new_tree(&mut runner).unwrap().current());
        roll(&mut cluster, request, Some((call, mishap)));
        if !cluster.nodes["node3"].running.contains_key(&Component::Etcd) {
            cluster.boot("node3").unwrap();
        }
        cluster.wait_out_leases();
        roll(&mut cluster, request, None).end.unwrap_or_else(|error| panic!("after {mishap:?} at {call}: {error}"));
        assert!(running(&cluster) == running(&after), "after {mishap:?} at {call}");
    }
    after
}

#[test]
fn a_change_of_etcd_the_issuer_and_the_kubelets_survives_every_mishap() {
    let changes = format!(
        "kubelet: {{eventBurst: 99}}, cluster: {{etcd: {{local: {{extraArgs: [{{name: snapshot-count, value: '5000'}}]}}}}, \
         apiServer: {{extraArgs: [{{name: service-account-issuer, value: '{ISSUER}'}}]}}}}"
    );
    let cluster = clean(3);
    let after = survives_a_mishap_at_every_call(&cluster, &applying(&cluster, &changes, &Terms::of_apply()));
    for node in ["node1", "node2", "node3"] {
        let tokens = kubewright_render::Tokens::accepted_by(&after.nodes[node].running[&Component::ApiServer].file);
        assert_eq!(tokens.signer.as_deref(), Some(ISSUER));
    }
}

#[test]
fn an_upgrade_survives_every_mishap() {
    let (mut cluster, etcd) = (clean(3), "cluster: {etcd: {local: {imageTag: 3.5.26-0}}}");
    let pinned = applying(&cluster, etcd, &Terms::of_apply());
    roll(&mut cluster, &pinned, None).end.unwrap();
    survives_a_mishap_at_every_call(&cluster, &(cluster.desired_upgrade("node1", Some(NEXT)).unwrap(), String::new()));
}

#[test]
fn a_new_encryption_key_survives_every_mishap_and_cannot_skip_a_stage() {
    let mut cluster = encryption::cluster(3, "secrets");
    let with_keys = |cluster: &Cluster, keys: &[&str]| {
        let mut cluster = cluster.clone();
        for node in ["node1", "node2", "node3"] {
            cluster.write(node, encryption::PATH, &encryption::config("secrets", keys)).unwrap();
        }
        let request = applying(&cluster, &encryption::encrypting(), &ignoring("all"));
        (cluster, request)
    };
    for keys in [&["old"][..], &["old", "new"]] {
        let (mut hasty, request) = with_keys(&cluster, &["new", "old"]);
        assert!(roll(&mut hasty, &request, None).end.is_err() && hasty.starts == cluster.starts);
        let (next, request) = with_keys(&cluster, keys);
        cluster = next;
        roll(&mut cluster, &request, None).end.unwrap();
    }
    let (cluster, request) = with_keys(&cluster, &["new", "old"]);
    let (mut early, request) = with_keys(&survives_a_mishap_at_every_call(&cluster, &request), &["new"]);
    assert!(roll(&mut early, &request, None).end.unwrap_err().to_string().contains("[data-unreadable]"));
}

#[test]
fn no_node_changes_before_all_have_passed_and_none_after_one_has_failed() {
    let request = applying(&clean(3), &flag("scheduler", "v", "2"), &Terms::of_apply());
    let mut cluster = clean(3);
    let unchecked = roll(&mut cluster, &request, Some((3, Mishap::Unreachable)));
    assert!(unchecked.end.is_err() && cluster.starts.is_empty());
    let stopped = roll(&mut cluster, &request, Some((9, Mishap::AnswerLost)));
    assert_eq!(
        states(&stopped),
        [NodeState::Changed, NodeState::Unknown, NodeState::NotStarted, NodeState::NotStarted]
    );
}

#[test]
fn a_control_plane_waits_for_the_quorum_and_an_operator_for_the_lease() {
    let request = applying(&clean(3), &flag("scheduler", "v", "2"), &Terms::of_apply());
    for (mishap, words) in
        [(Mishap::MemberDies, "node3 is down (no answer) [etcd-quorum]"), (Mishap::Supplanted, "taken over")]
    {
        let mut cluster = clean(3);
        let error = roll(&mut cluster, &request, Some((8, mishap))).end.unwrap_err().to_string();
        assert!(error.contains(words) && cluster.starts == ["kube-scheduler on node1"], "{error}");
    }
    let mut cluster = clean(3);
    roll(&mut cluster, &request, Some((0, Mishap::Supplanted)));
    assert!(roll(&mut cluster, &request, None).end.unwrap_err().to_string().contains("another operator"));
}

#[test]
fn control_planes_with_different_files_are_not_changed() {
    let mut cluster = lived_in(3);
    cluster.write("node2", POLICY, &policy("None")).unwrap();
    let request = applying(&cluster, &flag("scheduler", "v", "2"), &Terms::of_apply());
    let error = roll(&mut cluster, &request, None).end.unwrap_err().to_string();
    assert!(error.contains("node2: /etc/kubernetes/audit/policy.yaml differs") && cluster.starts.is_empty(), "{error}");
}
