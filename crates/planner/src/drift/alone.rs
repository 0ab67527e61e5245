//! What a node can tell of itself while no API server answers, which is when its user most needs to know.

use kubewright_catalog::Component;
use kubewright_model::component::{path_of, settings_of};
use kubewright_model::observed::NodeFacts;
use kubewright_model::settings::differences;
use kubewright_model::state::Rendered;
use kubewright_model::{Result, journal};

use super::{Report, differs};

/// Compares the node's files with their last rendering, and says what does not run. It is never clean.
pub fn on_node_alone(name: &str, node: &NodeFacts) -> Result<Report> {
    let (mut report, rendered) = (Report::default(), Rendered::read(node.disk(), None)?);
    report.add(
        name,
        "the cluster",
        [differs("stored config", "readable", "out of reach, so only this node was looked at")],
    );
    for component in node.manifests.keys().copied().chain([Component::Kubelet]) {
        if let Some(last) = rendered.files.get(component.name()) {
            let changes = differences(&settings_of(component, last), &settings_of(component, node.file(component)));
            report.add(name, &path_of(component), changes);
        }
        let runs = if component == Component::Kubelet {
            node.processes.kubelet.is_some()
        } else {
            node.run(component).is_some()
        };
        report.add(name, &format!("the running {component}"), (!runs).then(|| differs("process", "running", "none")));
    }
    report.notes.extend(journal::unfinished(node.disk())?);
    Ok(report)
}
