//! Keeps etcd from a minor release that its members are not ready for.

use kubewright_catalog::{Component, Version};
use kubewright_check::change::ETCD_RELEASE;
use kubewright_model::Result;
use kubewright_model::etcd::{PATCH_CHECK, Shortfall};
use kubewright_model::observed::{Observed, image_version, minor_step};
use kubewright_model::probes::Probes;
use kubewright_model::settings::pod_image;
use kubewright_render::Renderer;
use serde_json::Value;

use super::Plan;
use crate::checklist::is_ignored;
use crate::desired::Terms;

/// If `node` would start such a release, an upgrade that may choose the tag goes to the needed patch release in its
/// place, and any other change is refused.
pub(super) fn take_safe_path(
    seen: &Observed,
    probes: &dyn Probes,
    terms: &Terms,
    node: &mut Renderer<'_>,
    plan: &mut Plan,
) -> Result<()> {
    let Some(live) = seen.local.manifests.get(&Component::Etcd).filter(|_| terms.changes(Component::Etcd)) else {
        return Ok(());
    };
    let Some(wanted) = next_release(live, &node.pod(Component::Etcd)?) else { return Ok(()) };
    let asked = probes.etcd_shortfall(&seen.stored.cluster, &wanted);
    let is_lenient = terms.as_kubeadm || is_ignored(&terms.ignored, PATCH_CHECK);
    let objection = match asked {
        Ok(None) => return Ok(()),
        Ok(Some(shortfall)) if !is_lenient && terms.version.is_some() && hold_back(node, live, &shortfall)? => {
            let (name, tag) = (&plan.node, node.etcd_tag());
            plan.warnings.push(format!(
                "{shortfall}. So {name} will run etcd {tag}; when every control plane has been upgraded, \
                 run the same upgrade again for etcd {wanted}"
            ));
            return Ok(());
        }
        Ok(Some(shortfall)) => {
            format!("{shortfall}; first apply etcd.local.imageTag {} on every control plane", shortfall.tag())
        }
        Err(error) => error.full_message(),
    };
    if is_lenient {
        plan.warnings.push(objection);
    } else {
        plan.refuse(&ETCD_RELEASE, format!("{objection} (--ignore-preflight-errors {PATCH_CHECK} goes on regardless)"));
    }
    Ok(())
}

/// The release of `wanted`, if it may be the next minor one. A longer step, or one back, has a refusal of its own.
fn next_release(live: &Value, wanted: &Value) -> Option<Version> {
    let is_unknown = !live.is_null() && image_version(live).is_none();
    image_version(wanted).filter(|_| minor_step(live, wanted) == 1 || is_unknown)
}

/// Gives `node` the needed patch release, or leaves it on a later one. It cannot where the user chose the image.
fn hold_back(node: &mut Renderer<'_>, live: &Value, shortfall: &Shortfall) -> Result<bool> {
    let Some(running) = image_version(live) else { return Ok(false) };
    let tag = if running.patch >= shortfall.needed.patch { pod_image(live).1.to_owned() } else { shortfall.tag() };
    let mut held = node.clone();
    let Some(local) = held.cluster.value.etcd.local.as_mut().filter(|local| local.image_tag.is_empty()) else {
        return Ok(false);
    };
    local.image_tag.clone_from(&tag);
    let takes_effect = pod_image(&held.pod(Component::Etcd)?).1 == tag;
    if takes_effect {
        *node = held;
    }
    Ok(takes_effect)
}

#[cfg(test)]
mod tests {
    use kubewright_config::Documents;
    use kubewright_render::{HostFacts, NodeSettings, UnknownDisk};
    use serde_json::json;

    use super::*;
    use kubewright_model::settings::pod_flag;

    fn pod(tag: &str) -> Value {
        json!({"spec": {"containers": [{"image": format!("etcd:{tag}")}]}})
    }

    /// The Pod that a node at `live` gets from 1.34.3, while some member runs 3.5.21.
    fn held(live: &str, change: impl FnOnce(&mut Renderer<'_>)) -> Option<Value> {
        let (documents, version) = (Documents::default(), Version::new(1, 34, 3));
        let host = HostFacts::default();
        let mut node = Renderer::new(&documents, NodeSettings::of(&documents), &version, host, &UnknownDisk);
        change(&mut node);
        let wanted = next_release(&pod(live), &node.pod(Component::Etcd).unwrap()).unwrap();
        let shortfall = Shortfall::of(&wanted, vec![("a".to_owned(), Version::new(3, 5, 21))]).unwrap();
        hold_back(&mut node, &pod(live), &shortfall).unwrap().then(|| node.pod(Component::Etcd).unwrap())
    }

    #[test]
    fn a_default_tag_goes_to_the_needed_patch_with_its_flags_and_never_back() {
        let stepped = held("3.5.21-0", |_| ()).unwrap();
        assert_eq!((pod_image(&stepped).1, pod_flag(&stepped, "feature-gates")), ("3.5.26-0", None));
        assert_eq!(pod_image(&held("3.5.30-1", |_| ()).unwrap()).1, "3.5.30-1");
    }

    #[test]
    fn an_image_that_the_user_chose_is_not_replaced() {
        let tagged =
            |node: &mut Renderer<'_>| node.cluster.value.etcd.local.as_mut().unwrap().image_tag = "3.6.4".into();
        let patched = |node: &mut Renderer<'_>| {
            let patch = "spec: {containers: [{name: etcd, image: 'own/etcd:v3.6.4'}]}";
            node.patches.add("/patches/etcd.yaml", patch, node.release).unwrap();
        };
        assert_eq!([held("3.5.21-0", tagged), held("3.5.21-0", patched), held("own", |_| ())], [None, None, None]);
    }

    #[test]
    fn the_members_are_asked_only_before_a_step_of_one_minor_release() {
        let asks = ["3.5.21-0", "latest", "3.6.4-0", "3.4.13-0"]
            .map(|live| next_release(&pod(live), &pod("3.6.5-0")).is_some());
        assert_eq!(asks, [true, true, false, false]);
    }
}
