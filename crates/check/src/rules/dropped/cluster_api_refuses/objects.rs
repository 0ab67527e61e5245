//! The fields around the config: those of a control plane, a Cluster and a MachineDeployment.

use kubewright_config::net::parse_cidr;
use kubewright_yaml::Value;

use crate::ClusterApi;
use crate::rules::refusal::{Field, forms};

const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";
const DEFAULT_CA_DAYS: f64 = 3650.0;

pub(super) fn control_plane(object: &ClusterApi, root: &Field<'_>, config: &Field<'_>) {
    let spec = root.get(if object.is_template() { "spec.template.spec" } else { "spec" });
    let either = |v1beta1, v1beta2| spec.get(if object.is_v1beta2 { v1beta2 } else { v1beta1 });
    let cluster = config.get("clusterConfiguration");
    version(&spec.get("version"));
    labels(&spec.get("machineTemplate.metadata"));
    machine_names(&either("machineNamingStrategy", "machineNaming"));

    let replicas = spec.get("replicas");
    let external = cluster.get("etcd.external");
    let runs_etcd = !external.is_set() && !external.is_unknown() && root.inspection.subject.context.hidden.is_none();
    match replicas.number() {
        Some(count) if count < 1.0 => replicas.refuse("is less than one", "write 1, 3 or 5"),
        Some(count) if count % 2.0 == 0.0 && runs_etcd => {
            replicas.refuse("is even, though the machines run etcd", "write 1, 3 or 5")
        }
        _ => {}
    }

    let strategy = either("rolloutStrategy", "rollout.strategy");
    strategy.get("type").one_of(&["RollingUpdate"]);
    let surge = strategy.get("rollingUpdate.maxSurge");
    surge.within(0.0..=1.0, "0 or 1");
    if surge.number() == Some(0.0) && replicas.number().is_some_and(|count| count < 3.0) {
        surge.refuse("cannot be 0 with fewer than 3 replicas", "write 1");
    }

    let renewal = either("rolloutBefore", "rollout.before").get("certificatesExpiryDays");
    renewal.within(7.0.., "7 or more");
    let days = cluster.get("certificateValidityPeriodDays");
    if let Some((days, ca_days)) =
        days.number().zip(cluster.get("caCertificateValidityPeriodDays").number_or(DEFAULT_CA_DAYS))
    {
        cluster.get("certificateValidityPeriodDays").within(..=ca_days, "at most `caCertificateValidityPeriodDays`");
        renewal.within(..days, "less than `certificateValidityPeriodDays`");
    }
    let is_version = |tag: &str| tag.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    cluster.get("dns.imageTag").form(is_version, "a version, by which Cluster API migrates the Corefile");
}

pub(super) fn cluster(root: &Field<'_>) {
    name(root);
    version(&root.get("spec.topology.version"));
    labels(&root.get("spec.topology.controlPlane.metadata"));
    // Those that reach a kubeadm config are refused there.
    let used = root.inspection.subject.cluster_api().and_then(|object| object.cluster.as_ref());
    if used.map(|cluster| &cluster.span) != root.node().map(|node| &node.span) {
        let lists = ["pods", "services"].map(|key| root.get("spec.clusterNetwork").get(key).get("cidrBlocks"));
        lists.iter().flat_map(Field::items).for_each(|range| range.form(|text| parse_cidr(text).is_some(), "one CIDR"));
    }
}

pub(super) fn machine_deployment(root: &Field<'_>) {
    let (spec, machine) = (root.get("spec"), root.get("spec.template.spec"));
    name(root);
    version(&machine.get("version"));
    labels(&spec.get("template.metadata"));
    machine_names(&spec.get("machineNamingStrategy"));
    machine_names(&spec.get("machineNaming"));
    let (outer, inner) = (spec.get("clusterName"), machine.get("clusterName"));
    if outer.is_filled() && !outer.is_unknown() && inner.is_filled() && outer.text() != inner.text() {
        inner.refuse("is not `spec.clusterName`", format!("write {}", outer.text()));
    }

    // A patch lacks what every whole object has.
    if !outer.is_filled()
        || !machine.get("infrastructureRef").is_set()
        || root.inspection.subject.context.hidden.is_some()
    {
        return;
    }
    let bootstrap = machine.get("bootstrap");
    if !bootstrap.get("configRef").is_set() && !bootstrap.get("dataSecretName").is_set() {
        bootstrap.refuse("has neither `configRef` nor `dataSecretName`", "name a KubeadmConfigTemplate in `configRef`");
    }
    let given = spec.get("template.metadata.labels");
    let is_hidden = given.is_unknown() || given.node().is_some_and(|map| map.entries().len() > given.entries().len());
    for (key, wanted) in
        spec.get("selector.matchLabels").entries().iter().filter(|(key, _)| *key != CLUSTER_LABEL && !is_hidden)
    {
        if !given
            .entries()
            .iter()
            .any(|(own, value)| own == key && (value.is_unknown() || value.text() == wanted.text()))
        {
            wanted.refuse("selects none of the machines", "give `spec.template.metadata.labels` the same label");
        }
    }
}

/// The name becomes the value of a label.
fn name(root: &Field<'_>) {
    root.get("metadata.name").form(forms::is_label_value, "at most 63 letters, digits, `-` and `.`");
}

/// The webhooks add a missing `v`.
fn version(field: &Field<'_>) {
    const WANTED: &str = "a whole version, such as v1.34.3";
    if field.node().is_some_and(|node| matches!(node.value, Value::Float(_) | Value::Int(_))) {
        field.refuse("is a number", format!("it must be {WANTED}"));
    }
    let is_whole = |text: &str| {
        let numbers = text.trim_start_matches('v').split(|c: char| !c.is_ascii_digit() && c != '.').next();
        numbers.unwrap_or_default().split('.').take_while(|number| !number.is_empty()).count() >= 3
    };
    field.form(is_whole, WANTED);
}

fn labels(metadata: &Field<'_>) {
    for (key, value) in metadata.get("labels").entries() {
        value.form(forms::is_label_value, "at most 63 letters, digits, `-`, `_` and `.`");
        if !forms::is_label_key(key) {
            value.refuse("is not the key of a label", "give it as NAME or PREFIX/NAME");
        }
    }
}

fn machine_names(naming: &Field<'_>) {
    let template = naming.get("template").text();
    let is_filled_in_first = template.contains('$') || template.contains(".Values");
    if !template.is_empty() && !is_filled_in_first && !template.contains(".random") {
        naming.refuse("has a `template` without {{ .random }}", "add that, so that each machine has a name of its own");
    }
}
