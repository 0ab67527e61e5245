//! The config that a KubeadmControlPlane, a KubeadmConfig and their templates hold.

use std::collections::HashSet;

use kubewright_yaml::Value;

use crate::rules::refusal::{Fault, Field};
use crate::{ClusterApi, MachineRole, Subject};

/// The maps and lists that v1beta2 wants either absent or filled.
const NEVER_EMPTY: &str = "apiServer bootCommands bootstrapTokens certSANs clusterConfiguration containerLinuxConfig \
    controllerManager diskSetup dns endpoints etcd extraArgs extraEnvs extraVolumes files groups ignition \
    ignorePreflightErrors initConfiguration joinConfiguration kubeletExtraArgs local localAPIEndpoint mounts \
    nodeRegistration ntp patches peerCertSANs postKubeadmCommands preKubeadmCommands scheduler serverCertSANs skipPhases \
    timeouts usages users";

/// Under these keys v1beta2 takes an empty string.
const MAY_BE_BLANK: [&str; 6] = ["discovery", "expires", "extraEnvs", "pathType", "taints", "value"];

const SECTIONS: [&str; 2] = ["initConfiguration", "joinConfiguration"];

pub(super) fn validate(subject: &Subject<'_>, object: &ClusterApi, spec: &Field<'_>) {
    // What is missing here may be in the part that is not seen.
    let is_whole = subject.context.hidden.is_none();
    files(spec);
    users(spec);
    disks(spec);
    ignition(spec, is_whole);

    let cluster = spec.get("clusterConfiguration");
    cluster.get("certificateValidityPeriodDays").within(1.0..=1095.0, "from 1 to 1095");
    cluster.get("caCertificateValidityPeriodDays").within(1.0..=36500.0, "from 1 to 36500");
    let external = cluster.get("etcd.external");
    if is_whole && external.is_set() {
        for key in ["caFile", "certFile", "keyFile"].into_iter().filter(|key| !external.get(key).is_set()) {
            external.refuse(format!("lacks `{key}`"), "Cluster API needs `caFile`, `certFile` and `keyFile`");
        }
    }
    let user = spec.get("joinConfiguration.discovery.file.kubeConfig.user");
    if user.get("exec").is_set() {
        user.get("authProvider").forbidden("beside `exec`");
    }
    if object.is_v1beta2 {
        spec.entries().iter().for_each(|(key, field)| nothing_empty(key, field, is_whole));
        flags(subject, spec);
        timeouts(spec, is_whole && object.role == MachineRole::ControlPlane);
    }
}

fn files(spec: &Field<'_>) {
    let files = spec.get("files").items();
    for file in &files {
        file.get("path").required();
        file.get("encoding").one_of(&["base64", "gzip", "gzip+base64"]);
        text_or_secret(file, "content", "contentFrom");
    }
    let mut seen = HashSet::new();
    for path in files.iter().map(|file| file.get("path")).filter(|path| path.is_filled() && !seen.insert(path.text())) {
        path.refuse(format!("holds {}, which stands twice in `files`", path.text()), "merge the two entries");
    }
}

fn users(spec: &Field<'_>) {
    for user in spec.get("users").items() {
        user.get("name").required();
        text_or_secret(&user, "passwd", "passwdFrom");
    }
}

fn text_or_secret(holder: &Field<'_>, text: &str, from: &str) {
    let source = holder.get(from);
    if source.entries().is_empty() {
        return;
    }
    source.get("secret.name").required();
    source.get("secret.key").required();
    if holder.get(text).is_filled() {
        source.forbidden(&format!("beside `{text}`"));
    }
}

fn disks(spec: &Field<'_>) {
    for system in spec.get("diskSetup.filesystems").items() {
        system.get("device").required();
        system.get("filesystem").required();
    }
    for partition in spec.get("diskSetup.partitions").items() {
        partition.get("device").required();
        partition.get("tableType").one_of(&["mbr", "gpt"]);
        let parts = partition.get("diskLayout");
        if !parts.is_set() {
            partition.get("layout").required();
        }
        if parts.items().iter().filter_map(|part| part.get("percentage").number()).sum::<f64>() > 100.0 {
            parts.refuse("has percentages that add up to more than 100", "lower one");
        }
    }
}

fn ignition(spec: &Field<'_>, is_whole: bool) {
    const BECAUSE: &str = "while `format` is ignition";
    let format = spec.get("format");
    format.one_of(&["cloud-config", "ignition"]);
    if format.text() != "ignition" {
        let is_other = !format.is_unknown() && (is_whole || format.is_set());
        if is_other && !spec.get("ignition").entries().is_empty() {
            spec.get("ignition").refuse("needs `format: ignition`", "set that, or delete this section");
        }
        return;
    }
    spec.get("bootCommands").forbidden(BECAUSE);
    let inactive = spec.get("users").items().into_iter().map(|user| user.get("inactive")).filter(|flag| flag.is(true));
    let packed = spec.get("files").items().into_iter().map(|file| file.get("encoding"));
    let tables = spec.get("diskSetup.partitions").items().into_iter().map(|partition| partition.get("tableType"));
    let systems = spec.get("diskSetup.filesystems").items();
    inactive
        .chain(packed.filter(|encoding| encoding.text().starts_with("gzip")))
        .chain(tables.filter(|table| table.text() == "mbr"))
        .chain(systems.iter().flat_map(|system| [system.get("replaceFS"), system.get("partition")]))
        .filter(Field::is_filled)
        .for_each(|field| field.refuse(format!("cannot have this value {BECAUSE}"), "Ignition has no such thing"));
}

fn nothing_empty(key: &str, field: &Field<'_>, is_whole: bool) {
    let must_be_filled = NEVER_EMPTY.split_whitespace().any(|name| name == key);
    let is_refused = match field.node().map(|node| &node.value) {
        Some(Value::String(text)) => text.is_empty() && !MAY_BE_BLANK.contains(&key),
        Some(Value::List(items)) => items.is_empty() && must_be_filled,
        // The API server drops null values before it counts.
        Some(Value::Map(entries)) => entries.iter().all(|entry| entry.value.is_null()) && must_be_filled && is_whole,
        _ => false,
    };
    if is_refused {
        field.refuse("is empty, which v1beta2 does not allow", "delete it, and each section that this leaves empty");
    } else if !MAY_BE_BLANK.contains(&key) {
        field.items().iter().for_each(|item| nothing_empty("", item, is_whole));
        field.entries().iter().for_each(|(key, inner)| nothing_empty(key, inner, is_whole));
    }
}

fn flags(subject: &Subject<'_>, spec: &Field<'_>) {
    for set in subject.flag_sets() {
        let mut seen = HashSet::new();
        for flag in set.flags.iter().filter(|flag| !flag.is_patched && !seen.insert(flag.name)) {
            let problem = format!("{} stands twice in `{}`, whose names must be unique", flag.name, set.field);
            let help = "join the values with a comma, or add the second with a patch";
            spec.inspection.add(Fault::refused(&flag.name_span, problem, help));
        }
    }
    let sections = SECTIONS.into_iter().chain(["clusterConfiguration"]).map(|section| spec.get(section));
    let lists = sections.flat_map(|section| kubewright_config::FLAG_FIELDS.iter().map(move |path| section.get(path)));
    for flag in
        lists.flat_map(|list| list.items()).filter(|flag| flag.get("name").is_set() && !flag.get("value").is_set())
    {
        flag.refuse("has no `value`", "give it one, if only \"\"");
    }
}

fn timeouts(spec: &Field<'_>, must_agree: bool) {
    let [first, later] = SECTIONS.map(|section| spec.get(section).get("timeouts"));
    first.entries().iter().chain(&later.entries()).for_each(|(_, seconds)| seconds.within(0.0.., "zero or more"));
    let [first, later] = [first, later].map(|timeouts| timeouts.get("controlPlaneComponentHealthCheckSeconds"));
    if must_agree && !first.is_unknown() && !later.is_unknown() && first.number() != later.number() {
        let written = if later.is_set() { later } else { first };
        written.refuse("differs between initConfiguration and joinConfiguration", "give both sections the same value");
    }
}
