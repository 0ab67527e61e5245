use super::*;

const CLUSTER: &str = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n";
const INIT: &str = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n";
const KUBELET: &str = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
const KIND: &str = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n";

/// The offers at the `§` of a text, and the text without it.
fn at_mark(marked: &str) -> (Completion, String) {
    let text = marked.replace('§', "");
    (complete(&text, marked.find('§').unwrap(), None).unwrap_or_default(), text)
}

fn names(marked: &str) -> Vec<&'static str> {
    at_mark(marked).0.offers.iter().map(|offer| offer.term.name).collect()
}

fn offers(marked: &str, name: &str) -> bool {
    names(marked).contains(&name)
}

/// The cursor's line after `name` is accepted.
#[track_caller]
fn accepted(marked: &str, name: &str) -> String {
    let (completion, mut text) = at_mark(marked);
    let offer = completion.offers.iter().find(|offer| offer.term.name == name).expect("it is offered");
    let line = text[..completion.word.start].matches('\n').count();
    text.replace_range(completion.word, &offer.text);
    text.lines().nth(line).unwrap().trim_start().to_owned()
}

fn api_server(version: &str, flags: &str) -> String {
    format!("{CLUSTER}kubernetesVersion: {version}\napiServer:\n  extraArgs:\n  {flags}\n")
}

#[test]
fn fields_are_those_of_the_place_less_those_that_are_written() {
    assert_eq!(names(&format!("{CLUSTER}networking:\n  §\n  podSubnet: a\n")), ["dnsDomain", "serviceSubnet"]);
    assert_eq!(accepted(&format!("{CLUSTER}networking:\n  dns§"), "dnsDomain"), "dnsDomain: ");
    assert_eq!(accepted(&format!("{CLUSTER}networking:\n  p§odsub: a"), "podSubnet"), "podSubnet: a");
    assert_eq!(accepted(&format!("{CLUSTER}dns: {{}}\nnet§"), "networking"), "networking:");
    assert_eq!(accepted(&format!("{CLUSTER}dns: {{imageTag: a, §}}"), "disabled"), "dns: {imageTag: a, disabled: }");
    assert_eq!(accepted(&format!("{CLUSTER}scheduler:\n  extraVolumes:\n    §"), "name"), "- name: ");
    assert!(offers(&format!("{CLUSTER}scheduler:\n  extraVolumes:\n  - name: a\n    §"), "hostPath"));
    assert!(offers(&format!("{CLUSTER}scheduler:\n  extraVolumes:\n  - name: a\n  §"), "extraArgs"));
}

#[test]
fn flags_are_the_components_own_at_the_files_release() {
    let flags = |version| names(&api_server(version, "- name: §"));
    assert!(flags("v1.32.3").contains(&"cloud-provider") && !flags("v1.33.0").contains(&"cloud-provider"));
    assert!(!flags("v1.33.0").contains(&"node-ip"));
    assert!(offers(&format!("{INIT}nodeRegistration:\n  kubeletExtraArgs:\n  - name: no§"), "node-ip"));
    assert_eq!(accepted(&api_server("v1.34.3", "- audit§"), "audit-log-path"), "- name: audit-log-path");
    assert_eq!(accepted(&api_server("v1.34.3", "- {name: \"§\"}"), "profiling"), "- {name: \"profiling\"}");
    assert_eq!(names(&api_server("v1.34.3", "- enable-admis§")), ["enable-admission-plugins"]);
    let old = CLUSTER.replace("beta4", "beta3");
    assert_eq!(accepted(&format!("{old}scheduler:\n  extraArgs:\n    §"), "config"), "config: ");
}

#[test]
fn etcds_flags_follow_its_tag() {
    let etcd =
        |tag| format!("{CLUSTER}kubernetesVersion: v1.34.3\netcd:\n  local:\n    extraArgs:\n    - name: §\n{tag}");
    assert!(!offers(&etcd(""), "enable-v2") && offers(&etcd("    imageTag: 3.5.16-0"), "enable-v2"));
}

#[test]
fn a_flags_value_is_completed_member_by_member() {
    let value = |flag, value| api_server("v1.33.4", &format!("- name: {flag}\n    value: {value}"));
    let plugins = value("enable-admission-plugins", "NodeRestriction,Al§ways,Priority");
    assert_eq!(accepted(&plugins, "AlwaysPullImages"), "value: NodeRestriction,AlwaysPullImages,Priority");
    assert!(!offers(&plugins, "NodeRestriction") && !offers(&plugins, "PodSecurityPolicy"));
    let gate = "MutatingAdmissionPolicy";
    assert_eq!(accepted(&value("feature-gates", "\"A=true,§"), gate), format!("value: \"A=true,{gate}=true"));
    assert_eq!(accepted(&value("feature-gates", "Mut§=false"), gate), format!("value: {gate}=false"));
    assert_eq!(names(&value("feature-gates", "A=§")), ["true", "false"]);
    assert!(offers(&value("feature-gates", ">-\n      A=true,\n      §"), gate));
    assert_eq!(accepted(&value("profiling", "§"), "false"), "value: \"false\"");
    assert_eq!(accepted(&value("authorization-mode", "Node,§"), "RBAC"), "value: Node,RBAC");
    let controllers = format!("{CLUSTER}controllerManager:\n  extraArgs:\n  - {{name: controllers, value: '*,-§'}}");
    assert!(accepted(&controllers, "ttl").ends_with("'*,-ttl'}"));
}

#[test]
fn each_map_of_gates_has_its_components_own() {
    assert!(offers(&format!("{CLUSTER}featureGates:\n  §"), "RootlessControlPlane"));
    assert!(!offers(&format!("{CLUSTER}featureGates:\n  §"), "NodeSwap"));
    assert_eq!(accepted(&format!("{KUBELET}featureGates:\n  §"), "NodeSwap"), "NodeSwap: ");
    assert_eq!(names(&format!("{KUBELET}featureGates:\n  NodeSwap: §")), ["true", "false"]);
}

#[test]
fn a_document_takes_the_release_of_its_own_cluster() {
    let cluster = |version| format!("{CLUSTER}kubernetesVersion: {version}\n---\n");
    let has_field = |text: String| offers(&text, "mergeDefaultEvictionSettings");
    assert!(!has_field(format!("{KUBELET}§\n---\n{}{}", cluster("v1.31.0"), cluster("v1.34.0"))));
    assert!(has_field(format!("{}{}{KUBELET}§", cluster("v1.31.0"), cluster("stable-1.34"))));
    assert!(has_field(format!("{KUBELET}§")));
}

#[test]
fn faults_elsewhere_in_the_text_change_nothing() {
    let broken = format!(
        "{INIT}skipPhases: [a,\n\tx: \"\n{{{{ if x }}}}\nnodeRegistration:\n  crisock\n  taints:\n  - effect: §"
    );
    assert_eq!(names(&broken), ["NoSchedule", "PreferNoSchedule", "NoExecute"]);
    assert_eq!(names(&broken.replace('\n', "\r\n")), names(&broken));
    assert_eq!(accepted(&format!("{INIT}skipPhases: [preflight, §"), "addon"), "skipPhases: [preflight, addon");
}

#[test]
fn headers_complete_from_each_other() {
    assert_eq!(names("apiVersion: kubeadm.k8s.io/v1beta3\nkind: §").len(), 3);
    assert_eq!(names("kind: KubeProxyConfiguration\napiVersion: §"), ["kubeproxy.config.k8s.io/v1alpha1"]);
    assert!(offers("apiVersion: kubeadm§", "kubeadm.k8s.io/v1beta4"));
    assert_eq!(accepted(&format!("{CLUSTER}---\n§"), "kind"), "kind: ");
    assert!(offers(&format!("{CLUSTER}---\nkind: §"), "KubeletConfiguration"));
}

#[test]
fn cluster_api_has_its_own_fields_and_the_release_of_its_machines() {
    let plane = |api, rest| {
        let header = format!("apiVersion: controlplane.cluster.x-k8s.io/{api}\nkind: KubeadmControlPlane");
        format!("{header}\nspec:\n  kubeadmConfigSpec:\n    clusterConfiguration:\n      {rest}\n  version: v1.32.0\n")
    };
    assert!(offers(&plane("v1beta1", "§"), "networking") && !offers(&plane("v1beta2", "§"), "networking"));
    let flag = "apiServer:\n        extraArgs:\n          cloud§";
    assert_eq!(accepted(&plane("v1beta1", flag), "cloud-provider"), "cloud-provider: ");
    assert_eq!(accepted(&plane("v1beta2", flag), "cloud-provider"), "- name: cloud-provider");

    let workers = |name| {
        format!(
            "{}---\napiVersion: bootstrap.cluster.x-k8s.io/v1beta1\nkind: KubeadmConfigTemplate\nmetadata: {{name: a}}\n\
             spec: {{template: {{spec: {{joinConfiguration: {{nodeRegistration: {{kubeletExtraArgs: {{§\n---\n\
             apiVersion: cluster.x-k8s.io/v1beta1\nkind: MachineDeployment\n\
             spec: {{template: {{spec: {{version: v1.23.0, bootstrap: {{configRef: {{name: {name}}}}}}}}}}}",
            plane("v1beta1", "")
        )
    };
    assert!(offers(&workers("a"), "network-plugin") && !offers(&workers("b"), "network-plugin"));
}

#[test]
fn kinds_patches_are_completed_for_the_nodes_image() {
    let patch = |tag, rest| format!("{KIND}nodes:\n- image: kindest/node:{tag}\nkubeadmConfigPatches:\n- |\n  {rest}");
    let flag = "kind: ClusterConfiguration\n  apiServer:\n    extraArgs:\n      §";
    assert_eq!(accepted(&patch("v1.32.0@sha256:0", flag), "cloud-provider"), "cloud-provider: ");
    assert!(!offers(&patch("v1.33.0", flag), "cloud-provider"));
    assert_eq!(accepted(&patch("v1.36.0", flag), "profiling"), "- name: profiling");
    assert!(offers(&patch("v1.33.0", "kind: §"), "JoinConfiguration"));
    assert_eq!(names(&format!("{KIND}nodes:\n- role: §")), ["control-plane", "worker"]);
}

#[test]
fn documents_are_found_in_lists_strings_and_json() {
    let stored = "kind: List\nitems:\n- kind: ConfigMap\n  data:\n    a: |\n      kind: ClusterConfiguration\n      §";
    assert!(offers(stored, "apiServer"));
    assert!(offers("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: §", "Metadata"));
    let json = "{\"apiVersion\": \"kubeadm.k8s.io/v1beta4\", \"kind\": \"ClusterConfiguration\", \"dns\": {\n\"§\"\n}}";
    assert_eq!(accepted(json, "imageTag"), "\"imageTag\"");
}

#[test]
fn nothing_is_offered_in_other_yaml_or_between_words() {
    let pod = "apiVersion: v1\nkind: Pod\n";
    let others = ["§", "kind: §", "apiVersion: §", "apiVersion: kyverno.io/v1\nkind: Policy\n§", "apiServer:\n  §"];
    let ours = [format!("{CLUSTER}# §"), format!("{CLUSTER}dns:§"), format!("{CLUSTER}---\n{pod}§")];
    for text in others.into_iter().chain(ours.iter().map(String::as_str)) {
        assert_eq!(names(text), [""; 0], "{text}");
    }
}

#[test]
fn every_position_of_every_prefix_has_a_sound_answer() {
    let text = format!(
        "{KIND}kubeadmConfigPatches:\r\n- |\r\n  kind: InitConfiguration # é\r\n  nodeRegistration: {{name: '🚀''', \
         kubeletExtraArgs: {{feature-gates: \"é=\\\", A=true\"}}, taints: [{{}}, &a [:]]}}\r\n  ---\r- - ${{A: }}\n"
    );
    for end in (KIND.len()..=text.len()).filter(|end| text.is_char_boundary(*end)) {
        let typed = &text[..end];
        for (text, offset) in [(typed, end), (text.as_str(), end)] {
            let word = complete(text, offset, None).map_or(offset..offset, |found| found.word);
            assert!(text.get(word.clone()).is_some() && word.start <= offset && offset <= word.end, "{typed}");
            crate::hover::hover(text, offset, &[], None);
        }
    }
}
