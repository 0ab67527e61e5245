use base64::Engine;
use kubewright_finding::{Finding, Severity, nearest};

use super::decode::Format;
use super::file;
use crate::rules::refusal::{Field, forms, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "encryption-config",
    summary: "The API server will refuse its encryption configuration",
    explanation: "\
The API server exits if the file named by `encryption-provider-config` is malformed: a key that is not base64 of 16, \
24 or 32 bytes, two providers in one list item, a KMS endpoint that is no Unix socket, or resources that overlap. \
With `identity` first it starts, but writes in the clear. The file is read under `--root` or from Cluster API's \
`files`. No finding shows a key.

Mend the field that the finding names. `head -c 32 /dev/urandom | base64` makes a key. Never replace a key that has \
been used.",
    evidence: Evidence::Pods,
    on_node: OnNode::Stops,
    check: Some(check),
};

const FORMAT: Format =
    Format { groups: "apiserver.config.k8s.io", kinds: "EncryptionConfiguration", strict: since(31) };
const PROVIDERS: [&str; 5] = ["aescbc", "aesgcm", "secretbox", "identity", "kms"];
const CORE_RESOURCES: [&str; 15] = [
    "configmaps",
    "endpoints",
    "events",
    "limitranges",
    "namespaces",
    "nodes",
    "persistentvolumeclaims",
    "persistentvolumes",
    "pods",
    "podtemplates",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "serviceaccounts",
    "services",
];
const NOT_SERVED: [&str; 3] = ["apiserveripinfo", "serviceipallocations", "servicenodeportallocations"];
/// The first measured release with wildcards, and with checks of resource names.
const NAMES_CHECKED: u16 = 29;

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    file::inspect(subject, findings, (RULE.name, FORMAT.kinds), |file| {
        let root = file.inspection.root(&file.document.root);
        let is_legacy = root.get("apiVersion").text() == "v1" && root.get("kind").text() == "EncryptionConfig";
        match subject.release.schema("apiserver.config.k8s.io/v1", FORMAT.kinds).filter(|_| is_legacy) {
            Some(schema) => FORMAT.decode_as(&root, schema, &file.document.duplicates, validate),
            None => FORMAT.decode(file, validate),
        }
    });
}

fn validate<'a>(root: &Field<'a>) {
    let list = |holder: &Field<'a>, key| match holder.get(key) {
        list if list.is_at(since(18)) => list.required().items(),
        list => list.items(),
    };
    let groups = list(root, "resources");
    let mut earlier = Vec::new();
    for group in &groups {
        let (names, providers) = (list(group, "resources"), list(group, "providers"));
        names.iter().for_each(|name| resource(name, &names, &earlier));
        Field::distinct(names.iter().filter(|name| name.is_at(since(NAMES_CHECKED))).cloned());
        providers.iter().for_each(provider);
        if let [first, _, ..] = &providers[..]
            && first.get("identity").is_set()
        {
            let help = "put the encrypting provider first, unless you are decrypting or handing out a new key";
            first.object_to(
                Severity::Warning,
                "is identity, and the first provider is the one that writes, so nothing is encrypted",
                help,
            );
        }
        earlier.extend(names);
    }
    let plugins = groups.iter().flat_map(|group| group.get("providers").items()).map(|provider| provider.get("kms"));
    Field::distinct(
        plugins.filter(|kms| kms.get("apiVersion").text() == "v2" && kms.is_at(since(25))).map(|kms| kms.get("name")),
    );
}

fn resource(field: &Field<'_>, beside: &[Field<'_>], earlier: &[Field<'_>]) {
    let text = field.text();
    let (name, group) = text.split_once('.').unwrap_or((text, ""));
    let covers = |other: &&Field<'_>| {
        other.text() != text && (other.text() == "*.*" || other.text().strip_prefix("*.") == Some(group))
    };
    let refusal = match beside.iter().chain(earlier).find(covers) {
        _ if !field.is_at(since(NAMES_CHECKED)) => None,
        Some(wildcard) => Some(format!("`{}` covers it already; list exceptions in an earlier item", wildcard.text())),
        None if text.contains(char::is_uppercase) => Some("write it in lower case".into()),
        None if text == "*" => Some("write `*.` for the core group, or `*.*` for all".into()),
        None if group == "*" && name != "*" => Some("name the group".into()),
        None if group == "events.k8s.io" => Some("write `events`".into()),
        None if NOT_SERVED.contains(&text) => Some("the API server keeps that for itself".into()),
        None if group == "extensions" => Some("that group is gone".into()),
        None => None,
    };
    if let Some(help) = refusal {
        field.refuse(format!("cannot be `{text}`"), help);
    } else if group.is_empty() && name != "*" && !CORE_RESOURCES.contains(&name) {
        let help = nearest(name, CORE_RESOURCES).map(|near| format!("did you mean `{near}`?"));
        field.ignore(
            format!("is `{text}`, which is no resource of the core group, so nothing is encrypted for it"),
            help.unwrap_or_else(|| "write the plural and the group, as in deployments.apps".into()),
        );
    }
}

fn provider(provider: &Field<'_>) {
    match PROVIDERS.iter().filter(|name| provider.get(name).is_set()).count() {
        0 => {
            provider.refuse("names no provider", format!("use one of {}; write `identity: {{}}`", PROVIDERS.join(", ")))
        }
        1 => {}
        _ => provider.refuse("holds several providers", "start each with its own `- `"),
    }
    let ciphers: [(_, &[_]); 3] = [("aescbc", &[16, 24, 32]), ("aesgcm", &[16, 24, 32]), ("secretbox", &[32])];
    for (cipher, sizes) in ciphers.into_iter().filter(|(cipher, _)| provider.get(cipher).is_set()) {
        provider.get(cipher).get("keys").required().items().iter().for_each(|item| key(item, sizes));
    }
    if provider.get("kms").is_set() {
        kms(&provider.get("kms"));
    }
}

fn key(key: &Field<'_>, sizes: &[usize]) {
    use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
    const AS_GO: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    const HELP: &str = "make one with `head -c 32 /dev/urandom | base64`";
    key.get("name").required();
    let secret = key.get("secret");
    match AS_GO.decode(secret.required().text().replace(['\r', '\n'], "")) {
        Err(_) => secret.refuse("is not base64", HELP),
        Ok(bytes) if !bytes.is_empty() && !sizes.contains(&bytes.len()) => {
            let sizes = Vec::from_iter(sizes.iter().map(usize::to_string)).join(" or ");
            secret.refuse(format!("is a key of {} bytes, not {sizes}", bytes.len()), HELP);
        }
        Ok(_) => {}
    }
}

fn kms(kms: &Field<'_>) {
    let (version, name) = (kms.get("apiVersion"), kms.get("name"));
    name.required();
    kms.get("endpoint").required().form(
        |text| forms::url_scheme(text).is_some_and(|it| it == "unix"),
        "a socket such as unix:///run/kms/kms.sock",
    );
    kms.get("timeout").within(f64::MIN_POSITIVE.., "above zero");
    if kms.is_at(since(25)) {
        version.one_of(&["v1", "v2"]);
    }
    let is_v2 = version.text() == "v2" && kms.is_at(since(25));
    if is_v2 {
        kms.get("cachesize").forbidden("for KMS v2");
        name.form(|text| !text.contains(':'), "a name with no colon");
    } else if kms.get("cachesize").number() == Some(0.0) && kms.is_at(since(18)) {
        kms.get("cachesize").refuse("cannot be 0", "use a negative number for no cache");
    }
    let gate = if is_v2 { "KMSv2" } else { "KMSv1" };
    if ["", "v1", "v2"].contains(&version.text()) && kms.gate_is_off(gate) {
        let help =
            format!("{}add {gate}=true to the API server's feature-gates", if is_v2 { "" } else { "use v2, or " });
        version.refuse(format!("selects a KMS version whose feature gate, {gate}, is off"), help);
    }
}
