//! An API server among several is started with a delay, so that it leaves its balancer before it next stops.

use kubewright_catalog::Component;
use kubewright_model::files::Content;
use kubewright_model::journal::PodChange;
use kubewright_model::{Result, departure};

use crate::edits::rewrite;

/// The API server's manifest with the delay, or `None` if it needs none or can take none.
pub fn delayed(manifest: &Content) -> Result<Option<Content>> {
    let mut pod = manifest.yaml();
    departure::add(&mut pod).then(|| rewrite(Some(manifest), &pod)).transpose()
}

/// Gives the delay to an API server that restarts anyway. No server restarts for this alone.
pub fn delay(pod: &mut PodChange) -> Result<()> {
    if pod.name == Component::ApiServer.name()
        && let Some(manifest) = pod.manifest.after.as_ref().map(delayed).transpose()?.flatten()
    {
        pod.manifest.after = Some(manifest);
    }
    Ok(())
}

/// Whether the restart changes more of the manifest than the delay.
pub fn changes_settings(pod: &PodChange) -> bool {
    let settings = |text: &Option<Content>| text.as_ref().map(|it| departure::without(it.yaml()));
    settings(&pod.manifest.before) != settings(&pod.manifest.after)
}

/// Whether this is the restart at which an API server gets the delay, and so the last that it makes without.
pub fn is_first(pod: &PodChange) -> bool {
    let has_delay = |text: &Option<Content>| text.as_ref().map(|it| departure::is_in(&it.yaml()));
    (has_delay(&pod.manifest.before), has_delay(&pod.manifest.after)) == (Some(false), Some(true))
}

#[cfg(test)]
mod tests {
    use kubewright_model::journal::FileChange;

    use super::*;

    fn restart(name: &str, spec: &str) -> PodChange {
        let text = Content(format!("# ours\nspec: {spec}\n").into());
        let manifest = FileChange::new("/manifest.yaml", 0o600, Some(text.clone()), Some(text));
        let mut pod = PodChange { name: name.to_owned(), manifest, limit: None };
        delay(&mut pod).unwrap();
        pod
    }

    #[test]
    fn a_restart_adds_the_delay_once_and_keeps_the_rest() {
        let pod = restart("kube-apiserver", "{containers: [{command: [kube-apiserver, --v=1]}]}");
        let after = pod.manifest.after.clone().unwrap();
        assert_eq!(after.yaml()["spec"]["containers"][0]["command"][2], departure::FLAG);
        assert!(after.0.starts_with(b"# ours") && is_first(&pod) && !changes_settings(&pod));
        assert!(delayed(&after).unwrap().is_none());
    }

    #[test]
    fn a_pod_that_needs_no_delay_or_can_take_none_keeps_its_text() {
        for (name, spec) in [
            ("kube-scheduler", "{containers: [{command: [kube-scheduler, --v=1]}]}"),
            ("kube-apiserver", "{containers: [{command: [kube-apiserver, --shutdown-delay-duration=1m]}]}"),
            ("kube-apiserver", "{terminationGracePeriodSeconds: 5, containers: [{command: [kube-apiserver, --v=1]}]}"),
            ("kube-apiserver", "{containers: [{command: [sh, -c, kube-apiserver]}]}"),
        ] {
            let pod = restart(name, spec);
            assert!(pod.manifest.before == pod.manifest.after && !is_first(&pod), "{spec}");
        }
    }
}
