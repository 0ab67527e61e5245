use kubewright_config::{ClusterConfiguration, Documents};
use kubewright_model::json::text;
use kubewright_render::{HostFacts, NodeSettings, UnknownDisk};
use serde_json::{Value, json};

use super::*;

fn objects(addon: Addon, version: &str, edit: impl FnOnce(&mut Renderer)) -> Vec<Value> {
    let documents = Documents::default();
    let host = HostFacts { default_address: "192.0.2.11".parse().ok(), ..HostFacts::default() };
    let mut renderer =
        Renderer::new(&documents, NodeSettings::of(&documents), &version.parse().unwrap(), host, &UnknownDisk);
    edit(&mut renderer);
    addon.objects(&renderer).unwrap()
}

fn installed(addon: Addon) -> Survey {
    Survey { addon, parts: objects(addon, "1.31.4", |_| ()), rivals: Vec::new() }
}

fn part<'a>(survey: &'a mut Survey, kind: &str) -> &'a mut Value {
    survey.parts.iter_mut().find(|part| part["kind"] == kind).unwrap()
}

fn upgrade(survey: &Survey, cluster: &ClusterConfiguration) -> Outcome {
    let [previous, wanted] = ["1.31.4", "1.34.3"].map(|version| objects(survey.addon, version, |_| ()));
    survey.upgrade(cluster, &previous, &wanted)
}

fn after<'a>(outcome: &'a Outcome, kind: &str) -> Option<&'a Value> {
    outcome.changes.iter().map(|change| change.object()).find(|object| object["kind"] == kind)
}

#[test]
fn only_kubeadms_own_addon_is_changed() {
    type Edit = fn(&mut Survey, &mut ClusterConfiguration);
    let cases: [(Edit, &str); 6] = [
        (|s, _| part(s, "Deployment")["metadata"]["labels"]["helm.sh/chart"] = "x".into(), "is managed by Helm"),
        (|s, _| part(s, "Deployment")["metadata"]["annotations"][survey::HANDED_OVER] = "".into(), "was handed over"),
        (|_, cluster| cluster.dns.disabled = true, "is skipped"),
        (|s, _| s.parts.retain(|part| part["kind"] != "Deployment"), "was skipped or removed"),
        (|s, _| s.parts.retain(|part| part["kind"] != "ConfigMap"), "was skipped or removed"),
        (|s, _| (s.parts, s.rivals) = (Vec::new(), vec![json!({"kind": "DaemonSet"})]), "is managed by another tool"),
    ];
    for (edit, reason) in cases {
        let (mut survey, mut cluster) = (installed(Addon::CoreDns), ClusterConfiguration::default());
        edit(&mut survey, &mut cluster);
        let outcome = upgrade(&survey, &cluster);
        assert!(outcome.changes.is_empty() && outcome.notes[0].contains(reason), "{outcome:?}");
        let installs = !survey.install(&objects(Addon::CoreDns, "1.34.3", |_| ())).changes.is_empty();
        assert_eq!(installs, reason.contains("skipped"), "{reason}");
    }
}

#[test]
fn an_upgrade_keeps_what_the_user_changed() {
    let cluster = ClusterConfiguration::default();
    let mut survey = installed(Addon::CoreDns);
    assert!(text(after(&upgrade(&survey, &cluster), "ConfigMap").unwrap(), "/data/Corefile").contains("disable"));

    part(&mut survey, "ConfigMap")["data"]["Corefile"] = ".:53 { whoami }".into();
    let spec = &mut part(&mut survey, "Deployment")["spec"];
    spec["replicas"] = 5.into();
    spec["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"] = "1Gi".into();
    let outcome = upgrade(&survey, &cluster);
    assert_eq!(after(&outcome, "ConfigMap"), None);
    let spec = &after(&outcome, "Deployment").unwrap()["spec"];
    let container = &spec["template"]["spec"]["containers"][0];
    assert_eq!((&spec["replicas"], &container["resources"]["limits"]["memory"]), (&json!(5), &json!("1Gi")));
    assert_eq!(container["image"], "registry.k8s.io/coredns/coredns:v1.12.1");
    assert_eq!(outcome.warnings, [""; 0]);
    assert_eq!(after(&survey.install(&objects(Addon::CoreDns, "1.34.3", |_| ())), "ConfigMap"), None);
}

#[test]
fn an_edited_corefile_is_fitted_to_the_new_image_or_stops_the_change() {
    let with = |plugin: &str, version, tag: &str| {
        let pinned = |renderer: &mut Renderer| renderer.cluster.value.dns.image_tag = tag.to_owned();
        let [previous, wanted] = ["1.31.4", version].map(|version| objects(Addon::CoreDns, version, pinned));
        let mut survey = Survey { parts: previous.clone(), ..installed(Addon::CoreDns) };
        if !plugin.is_empty() {
            part(&mut survey, "ConfigMap")["data"]["Corefile"] = format!(".:53 {{ {plugin} }}").into();
        }
        survey.upgrade(&ClusterConfiguration::default(), &previous, &wanted)
    };
    let migrated = with("header { set ra }", "1.35.0", "");
    assert_eq!(text(migrated.changes[0].object(), "/data/Corefile"), ".:53 { header { response set ra } }");
    assert!(migrated.refusals.is_empty() && after(&migrated, "Deployment").is_some());
    assert!(with("alternate SERVFAIL . 192.0.2.1", "1.34.3", "").refusals[0].contains("alternate"));
    assert_eq!(after(&with("", "1.34.3", "v1.9.3"), "ConfigMap"), None, "that release cannot read the new default");
}

#[test]
fn a_part_that_another_tool_claims_is_left_to_it() {
    let mut survey = installed(Addon::CoreDns);
    part(&mut survey, "ConfigMap")["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"] = "dns".into();
    let outcome = upgrade(&survey, &ClusterConfiguration::default());
    assert!(after(&outcome, "ConfigMap").is_none() && after(&outcome, "Deployment").is_some());
}

#[test]
fn an_upgrade_changes_the_tag_and_keeps_a_repository_that_was_set_by_hand() {
    for (live, upgraded) in [
        ("mirror.test:5000/proxy:v1.31.4", "mirror.test:5000/proxy:v1.34.3"),
        ("k8s.gcr.io/kube-proxy:v1.31.4", "registry.k8s.io/kube-proxy:v1.34.3"),
    ] {
        let mut survey = installed(Addon::KubeProxy);
        let (previous, mut wanted) = (survey.parts.clone(), objects(Addon::KubeProxy, "1.34.3", |_| ()));
        part(&mut survey, "DaemonSet")["spec"]["template"]["spec"]["containers"][0]["image"] = live.into();
        survey.keep_repository(&previous, &mut wanted);
        let outcome = survey.upgrade(&ClusterConfiguration::default(), &previous, &wanted);
        assert_eq!(text(after(&outcome, "DaemonSet").unwrap(), "/spec/template/spec/containers/0/image"), upgraded);
    }
}

#[test]
fn a_new_config_rolls_kube_proxy_and_the_same_one_does_nothing() {
    let (survey, cluster) = (installed(Addon::KubeProxy), ClusterConfiguration::default());
    assert_eq!(survey.update(&cluster, &survey.parts, &survey.parts).changes, []);
    assert_eq!(survey.upgrade(&cluster, &survey.parts, &survey.parts).changes, []);
    let wanted = objects(Addon::KubeProxy, "1.31.4", |renderer| renderer.kube_proxy = Some(json!({"mode": "ipvs"})));
    let changes = survey.update(&cluster, &survey.parts, &wanted).changes;
    assert_eq!(format!("{changes:?}"), "[update ConfigMap kube-proxy, update DaemonSet kube-proxy]");
}

#[test]
fn taking_back_strips_marks_and_remakes_what_cannot_be_edited() {
    let wanted = objects(Addon::CoreDns, "1.31.4", |_| ());
    let mut survey = installed(Addon::CoreDns);
    assert_eq!(survey.reclaim(&wanted).changes, []);
    part(&mut survey, "Deployment")["spec"]["selector"]["matchLabels"]["k8s-app"] = "coredns".into();
    part(&mut survey, "ConfigMap")["metadata"]["labels"]["helm.sh/chart"] = "x".into();
    let mut steps: Vec<String> = survey.reclaim(&wanted).changes.iter().map(|change| format!("{change:?}")).collect();
    assert_eq!(steps.pop().unwrap(), "create Deployment coredns");
    steps.sort();
    assert_eq!(steps, ["delete Deployment coredns", "update ConfigMap coredns"]);
}
