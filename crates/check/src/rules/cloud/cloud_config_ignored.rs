use kubewright_catalog::Component;
use kubewright_finding::Finding;

use super::providers::{CONFIG, EXTERNAL, PROVIDER, live_flag, volume_labeller};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "cloud-config-ignored",
    summary: "A component is given a cloud config and has no built-in provider to read it",
    explanation: "\
Only a built-in provider reads `cloud-config`. With `cloud-provider: external`, or with no provider, the file's \
settings never take effect in that component.

Give the file to the cloud-controller-manager and the CSI driver, which do the work now, and remove the flag: the API \
server refuses it from 1.33 and the kubelet from 1.34.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    for set in subject.flag_sets() {
        let Some(config) = live_flag(subject, set, CONFIG) else { continue };
        let has_other_reader = match set.component {
            Component::ApiServer => volume_labeller(set).is_some(),
            _ => live_flag(subject, set, "external-cloud-volume-plugin").is_some(),
        };
        let why = match live_flag(subject, set, PROVIDER).map(|provider| provider.value) {
            _ if has_other_reader => continue,
            None => "it has no cloud-provider",
            Some(EXTERNAL) => "its cloud-provider is `external`",
            Some(_) => continue,
        };
        let message = format!("{} does nothing with cloud-config, as {why}", set.component);
        findings.push(
            Finding::warning(RULE.name, config.name_span.clone(), message)
                .label("the file's settings have no effect here")
                .help("remove the flag, and give the file to the cloud-controller-manager and the CSI driver"),
        );
    }
}
