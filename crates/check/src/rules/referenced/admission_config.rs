use kubewright_catalog::NameList;
use kubewright_config::net::is_dns_subdomain;
use kubewright_finding::{Finding, nearest};
use kubewright_yaml::Duplicate;

use super::decode::Format;
use super::file::{self, File};
use crate::rules::refusal::{ALWAYS, Field, NEVER, TRIED, forms, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "admission-config",
    summary: "The API server will refuse its admission configuration",
    explanation: "\
The file named by `admission-control-config-file` must be an AdmissionConfiguration, in which each plugin's own \
document is embedded or named by `path`. The API server exits if it is a plugin's document itself, if an enabled \
plugin's settings are invalid, or if `EventRateLimit` or `ImagePolicyWebhook` is enabled and has none.

Mend the field that the finding names.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const FORMAT: Format =
    Format { groups: "apiserver.config.k8s.io apiserver.k8s.io", kinds: "AdmissionConfiguration", strict: since(32) };

/// Plugins parted by spaces, the document that they read, and its validation.
type Plugin = (&'static str, Format, fn(&Field<'_>));

const PLUGINS: [Plugin; 5] = [
    (
        "PodTolerationRestriction",
        Format { groups: "podtolerationrestriction.admission.k8s.io", kinds: "Configuration", strict: NEVER },
        |root| ["default", "whitelist"].iter().flat_map(|list| root.get(list).items()).for_each(|it| toleration(&it)),
    ),
    (
        "PodSecurity",
        Format { groups: "pod-security.admission.config.k8s.io", kinds: "PodSecurityConfiguration", strict: ALWAYS },
        pod_security,
    ),
    (
        "EventRateLimit",
        Format { groups: "eventratelimit.admission.k8s.io", kinds: "Configuration", strict: NEVER },
        event_limits,
    ),
    (
        "ValidatingAdmissionWebhook MutatingAdmissionWebhook",
        Format {
            groups: "apiserver.config.k8s.io",
            kinds: "WebhookAdmissionConfiguration WebhookAdmission",
            strict: NEVER,
        },
        |root| root.get("kubeConfigFile").form(|path| path.starts_with('/'), "an absolute path"),
    ),
    (
        "ResourceQuota",
        Format {
            groups: "apiserver.config.k8s.io resourcequota.admission.k8s.io",
            kinds: "ResourceQuotaConfiguration Configuration",
            strict: NEVER,
        },
        |root| root.get("limitedResources").items().iter().for_each(|limited| _ = limited.get("resource").required()),
    ),
];

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    file::inspect(subject, findings, (RULE.name, FORMAT.kinds), |file| {
        // These keys mark the older form, which ImagePolicyWebhook and PodNodeSelector read whole.
        let root = &file.document.root;
        let has_header = root.get("kind").and(root.get("apiVersion")).is_some();
        let is_older = root.get("imagePolicy").or(root.get("podNodeSelectorPluginConfig")).is_some();
        if has_header || (!is_older && TRIED.contains(&subject.release.minor().0)) {
            FORMAT.decode(file, |root| validate(file, root));
        }
    });
}

fn validate(file: &File<'_>, root: &Field<'_>) {
    let Some(process) = file.inspection.process else { return };
    let (release, entries) = (process.release, root.get("plugins").items());
    let is_enabled = |name: &str| {
        let by_default = !release.name(NameList::AdmissionPlugins, name)?.off_by_default;
        let named = process.lists("enable-admission-plugins", name)?;
        Some(named || (by_default && !process.lists("disable-admission-plugins", name)?))
    };
    for (index, entry) in entries.iter().enumerate() {
        let name = entry.get("name");
        let is_repeated = || entries.iter().take(index).any(|earlier| earlier.get("name").text() == name.text());
        match is_enabled(name.text()) {
            Some(true) if is_repeated() => name.ignore("repeats a plugin, whose first entry counts", "keep one"),
            Some(true) => plugin(file, entry),
            Some(false) => name.ignore(
                format!("is {}, which is not enabled", name.text()),
                "add it to enable-admission-plugins, or remove its settings",
            ),
            None if release.is_measured() && release.name(NameList::AdmissionPlugins, name.text()).is_none() => {
                let near = nearest(name.text(), release.names(NameList::AdmissionPlugins).map(|known| known.name));
                let help = near.map_or_else(|| "remove it".to_owned(), |near| format!("did you mean `{near}`?"));
                name.ignore(format!("is `{}`, which is no admission plugin", name.text()), help);
            }
            None => {}
        }
    }
    for name in ["EventRateLimit", "ImagePolicyWebhook"].into_iter().filter(|name| is_enabled(name) == Some(true)) {
        let may_be_it = |entry: &&Field<'_>| entry.get("name").text() == name || entry.get("name").is_unknown();
        let has_settings = |entry: &Field<'_>| entry.get("configuration").is_set() || entry.get("path").is_filled();
        if !entries.iter().filter(may_be_it).any(has_settings) {
            root.get("plugins")
                .refuse(format!("has no settings for {name}, which is enabled"), "add them, or disable it");
        }
    }
}

fn plugin(file: &File<'_>, entry: &Field<'_>) {
    let (name, embedded, path) = (entry.get("name").text(), entry.get("configuration"), entry.get("path"));
    if embedded.is_set() {
        settings(name, &embedded, &[]);
    } else if path.is_filled()
        && !path.is_unknown()
        && let Some(document) = file.read_beside(path.text())
    {
        settings(name, &file.inspection.root(&document.root), &document.duplicates);
    }
}

fn settings(name: &str, root: &Field<'_>, duplicates: &[Duplicate]) {
    if let Some((_, format, validate)) = PLUGINS.iter().find(|(names, ..)| names.split(' ').any(|one| one == name)) {
        format.decode_field(root, duplicates, validate);
    } else if name == "ImagePolicyWebhook" {
        image_policy(root);
    }
}

fn pod_security(root: &Field<'_>) {
    let is_version = |text: &str| {
        text == "latest"
            || text.strip_prefix("v1.").is_some_and(|n| n.parse::<u32>().is_ok_and(|it| it.to_string() == n))
    };
    for mode in ["enforce", "audit", "warn"] {
        root.get("defaults").get(mode).one_of(&["privileged", "baseline", "restricted"]);
        root.get("defaults").get(&format!("{mode}-version")).form(is_version, "`latest` or a version such as v1.30");
    }
    let exempt = |list| root.get("exemptions").get(list).items();
    for namespace in exempt("namespaces") {
        namespace
            .required()
            .form(|name| is_dns_subdomain(name) && !name.contains('.'), "a namespace's name, with no wildcard");
    }
    exempt("usernames").iter().for_each(|name| _ = name.required());
    exempt("runtimeClasses").iter().for_each(|name| name.required().form(is_dns_subdomain, "a RuntimeClass's name"));
    ["namespaces", "usernames", "runtimeClasses"].into_iter().for_each(|list| Field::distinct(exempt(list)));
}

fn event_limits(root: &Field<'_>) {
    for limit in root.get("limits").required().items() {
        limit.get("type").required().one_of(&["Server", "Namespace", "User", "SourceAndObject"]);
        ["qps", "burst"].iter().for_each(|rate| limit.get(rate).required().within(1.0.., "one or more"));
        if limit.get("type").text() != "Server" {
            limit.get("cacheSize").within(0.0.., "zero or more");
        }
    }
}

fn toleration(toleration: &Field<'_>) {
    let (key, operator, effect) = (toleration.get("key"), toleration.get("operator"), toleration.get("effect"));
    key.form(forms::is_label_key, "a name such as example.com/gpu");
    operator.one_of(&["Equal", "Exists"]);
    effect.one_of(forms::TAINT_EFFECTS);
    if operator.text() == "Exists" {
        toleration.get("value").forbidden("while `operator` is Exists");
    } else if !operator.is_unknown() {
        key.required();
        toleration.get("value").form(forms::is_label_value, "a label's value");
    }
    if effect.text() != "NoExecute" && !effect.is_unknown() {
        toleration.get("tolerationSeconds").forbidden("unless `effect` is NoExecute");
    }
}

/// This plugin reads plain JSON, in which the case of a key does not matter.
fn image_policy(root: &Field<'_>) {
    let Some((_, policy)) = root.entries().into_iter().find(|(key, _)| key.eq_ignore_ascii_case("imagePolicy")) else {
        return root
            .ignore("has no `imagePolicy`, so the plugin has no webhook to ask", "put the settings under that key");
    };
    if root.is_at(TRIED)
        && !policy.entries().iter().any(|(key, value)| key.eq_ignore_ascii_case("kubeConfigFile") && value.is_filled())
    {
        policy.get("kubeConfigFile").required();
    }
    if policy.get("defaultAllow").is_set() && ![true, false].iter().any(|it| policy.get("defaultAllow").is(*it)) {
        policy.get("defaultAllow").refuse("is not a boolean", "write true or false, with no quotes");
    }
    for (key, most, unit) in
        [("allowTTL", 1800.0, "seconds"), ("denyTTL", 1800.0, "seconds"), ("retryBackoff", 300_000.0, "milliseconds")]
    {
        let wanted = format!("a number of {unit}, at most {most}");
        policy.get(key).form(|_| false, &wanted);
        if policy.get(key).text().is_empty() {
            policy.get(key).within(-1.0..=most, &wanted);
        }
    }
}
