use kubewright_finding::Finding;
use kubewright_render::{Entry, paths, resolve};

use super::decode::Format;
use super::file;
use crate::rules::refusal::{Field, TRIED, forms, since};
use crate::{Evidence, OnNode, Rule, Subject};

pub(super) const RULE: Rule = Rule {
    name: "credential-provider-config",
    summary: "The kubelet will refuse its image credential providers",
    explanation: "\
The kubelet exits if the file named by `image-credential-provider-config` has a provider that lacks its images, its \
cache duration or its API version, or whose program is not in `image-credential-provider-bin-dir`.

Mend the field that the finding names.",
    evidence: Evidence::Config,
    on_node: OnNode::Stops,
    check: Some(check),
};

const FORMAT: Format = Format { groups: "kubelet.config.k8s.io", kinds: "CredentialProviderConfig", strict: since(32) };
const PROTOCOLS: [&str; 3] = [
    "credentialprovider.kubelet.k8s.io/v1",
    "credentialprovider.kubelet.k8s.io/v1beta1",
    "credentialprovider.kubelet.k8s.io/v1alpha1",
];
const TOKEN_GATE: &str = "KubeletServiceAccountTokenForCredentialProviders";

fn check(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    if TRIED.contains(&subject.release.minor().0) {
        let flag = "image-credential-provider-config";
        file::inspect_kubelets(subject, findings, (RULE.name, flag), |file| FORMAT.decode(file, validate));
    }
}

fn validate(root: &Field<'_>) {
    let providers = root.get("providers").required().items();
    Field::distinct(providers.iter().map(|provider| provider.get("name")).filter(|name| name.is_at(since(33))));
    for provider in &providers {
        program(&provider.get("name"));
        provider.get("apiVersion").required().one_of(&PROTOCOLS);
        provider.get("defaultCacheDuration").required().within(0.0.., "zero or more");
        for image in provider.get("matchImages").required().items() {
            image.form(|text| forms::is_https(&format!("https://{text}")), "a host with an optional port and path");
        }
        if provider.get("tokenAttributes").is_set() {
            provider.needs_gate("tokenAttributes", TOKEN_GATE);
            provider.get("apiVersion").form(|text| !PROTOCOLS[1..].contains(&text), "v1 beside `tokenAttributes`");
            token(&provider.get("tokenAttributes"));
        }
    }
}

fn program(name: &Field<'_>) {
    let is_file_name = |text: &str| !text.contains(['/', ' ']) && ![".", ".."].contains(&text);
    name.required().form(is_file_name, "the name of a program, with no folder");
    let Some(process) = name.inspection.process.filter(|_| is_file_name(name.text())) else { return };
    if let Some(folder) = process.filled("image-credential-provider-bin-dir").filter(|it| !process.is_unknown(it.value))
    {
        let path = paths::join(&paths::join("/", folder.value), name.text());
        let disk = process.subject.disk();
        if resolve(disk, &path).1 == Entry::Missing || resolve(disk, folder.value).1 == Entry::File {
            name.refuse(format!("names the program {path}, which is not on the node"), "install it there");
        }
    }
}

fn token(attributes: &Field<'_>) {
    attributes.get("serviceAccountTokenAudience").required();
    if attributes.is_at(since(34)) {
        attributes.get("cacheType").required().one_of(&["Token", "ServiceAccount"]);
    }
    let required = attributes.get("requiredServiceAccountAnnotationKeys");
    if attributes.get("requireServiceAccount").required().is(false) {
        required.forbidden("while `requireServiceAccount` is false");
    }
    let keys = [required.items(), attributes.get("optionalServiceAccountAnnotationKeys").items()].concat();
    for key in &keys {
        key.required().form(|text| forms::is_label_key(&text.to_lowercase()), "a key such as example.com/role");
    }
    Field::distinct(keys);
}
