//! A new issuer locks out no Pod, on any API server, at any moment.

use kubewright_catalog::Component;
use kubewright_planner::desired::Terms;
use kubewright_render::Tokens;
use kubewright_sim::Cluster;

use crate::fixtures::*;

const OLD: &str = "https://kubernetes.default.svc.cluster.local";
const NEW: &str = "https://issuer.example.test";
const NODES: [&str; 3] = ["node1", "node2", "node3"];

fn accepted(cluster: &Cluster) -> [Tokens; 3] {
    NODES.map(|node| Tokens::accepted_by(&cluster.nodes[node].running[&Component::ApiServer].file))
}

#[test]
fn every_api_server_accepts_what_any_other_signs_until_the_user_drops_the_old_issuer() {
    let (mut cluster, changes) = (clean(3), flag("apiServer", "service-account-issuer", NEW));
    for node in [NODES, NODES].concat() {
        apply(&mut cluster, node, &changes);
        let all = accepted(&cluster);
        let signers: Vec<_> = all.iter().map(|tokens| tokens.signer.clone().unwrap()).chain([OLD.to_owned()]).collect();
        assert!(all.iter().all(|tokens| signers.iter().all(|signer| tokens.issuers.contains(signer))), "{all:#?}");
    }
    assert!(
        accepted(&cluster).iter().all(|it| it.signer.as_deref() == Some(NEW) && it.audiences.contains(&OLD.to_owned()))
    );
    assert!(NODES.iter().all(|node| !plan(&cluster, node, &changes).has_effect()));

    for node in NODES {
        let dropping = plan_with(&cluster, node, &changes, &Terms { drop_old_issuers: true, ..Terms::of_apply() });
        cluster.carry_out(&dropping).unwrap();
    }
    assert!(accepted(&cluster).iter().all(|tokens| tokens.issuers == [NEW] && tokens.audiences == [NEW]));
}
