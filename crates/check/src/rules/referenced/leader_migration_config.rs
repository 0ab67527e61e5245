use kubewright_finding::Finding;

use super::decode::Format;
use super::file;
use crate::rules::refusal::{NEVER, TRIED};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "leader-migration-config",
    summary: "The controller manager will refuse its leader migration configuration",
    explanation: "\
With `enable-leader-migration`, the controller manager exits if the file named by `leader-migration-config` lacks the \
lock's name, or gives a controller to an unknown component.

Mend the field that the finding names.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const FORMAT: Format =
    Format { groups: "controllermanager.config.k8s.io", kinds: "LeaderMigrationConfiguration", strict: NEVER };

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    file::inspect(subject, findings, (RULE.name, FORMAT.kinds), |file| {
        if !file.inspection.process.is_some_and(|it| it.is_at(&TRIED) && it.meets("enable-leader-migration=true")) {
            return;
        }
        FORMAT.decode(file, |root| {
            root.get("leaderName").required();
            root.get("resourceLock").one_of(&["leases"]);
            for leader in root.get("controllerLeaders").items() {
                leader.get("name").required();
                leader.get("component").required().one_of(&[
                    "*",
                    "kube-controller-manager",
                    "cloud-controller-manager",
                ]);
            }
        });
    });
}
