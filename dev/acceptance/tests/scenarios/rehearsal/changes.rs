//! Fatal and good changes of one lived-in cluster, with the rules switched off.

use kubewright_acceptance::lived_in::{KEYS, PATCHES, lived_in_cluster};
use kubewright_acceptance::*;

const OWN: &str = "/etc/kubernetes/pki";
/// What exists only in the data: a custom resource, a webhook that nothing serves, and an aggregated API likewise.
const OBJECTS: &str = r#"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.lab.test}
spec:
  group: lab.test
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: strict}
webhooks:
- name: strict.lab.test
  clientConfig: {url: "https://192.0.2.11:9443/"}
  rules: [{apiGroups: ["", rbac.authorization.k8s.io], apiVersions: ["*"], operations: ["*"], resources: [serviceaccounts, roles]}]
  admissionReviewVersions: [v1]
  sideEffects: None
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.absent.lab.test}
spec: {group: absent.lab.test, version: v1, groupPriorityMinimum: 9, versionPriority: 9, insecureSkipTLSVerify: true, service: {name: absent, namespace: default}}
"#;
const FILES: &str = r#"cd /etc/kubernetes/pki
    openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=other -keyout other.key -out other.crt 2>/dev/null
    openssl pkey -in other.key -pubout >other.pub
    cat ca.crt other.crt >bundle.crt
    echo nonsense >nonsense
    echo 'made-up-token,someone,7' >tokens.csv
    printf 'apiVersion: v1\nkind: Config\ncurrent-context: it\ncontexts: [{name: it, context: {cluster: it, user: it}}]
users: [{name: it, user: {}}]\nclusters: [{name: it, cluster: {server: "https://hook.lab.test/"}}]\n' >hook.conf
    printf 'apiVersion: apiserver.config.k8s.io/v1\nkind: AuthorizationConfiguration\nauthorizers:\n- {type: Node, name: node}
- {type: Webhook, name: hook, webhook: {timeout: 3s, failurePolicy: Deny, subjectAccessReviewVersion: v1, matchConditionSubjectAccessReviewVersion: v1,
   connectionInfo: {type: KubeConfigFile, kubeConfigFile: /etc/kubernetes/pki/hook.conf}}}\n- {type: RBAC, name: rbac}\n' >authz.yaml
    printf 'apiVersion: apiserver.config.k8s.io/v1\nkind: AuthenticationConfiguration\njwt:
- {issuer: {url: "https://id.lab.test", audiences: [k8s]}, claimMappings: {username: {expression: "claims.("}}}\n' >bad-cel.yaml"#;

/// A flag of a section of the ClusterConfiguration, a field of the KubeletConfiguration, or a patch of a Pod.
/// `@` stands for the folder of keys.
type Change = (&'static str, &'static str, &'static str);

const FATAL: [Change; 40] = [
    ("apiServer", "no-such-flag", "1"),
    ("apiServer", "request-timeout", "soon"),
    ("apiServer", "service-node-port-range", "40000-30000"),
    ("apiServer", "feature-gates", "NoSuchGate=true"),
    ("apiServer", "enable-admission-plugins", "NodeRestriction,NoSuchPlugin"),
    ("apiServer", "enable-admission-plugins", "NodeRestriction,AlwaysDeny"),
    ("apiServer", "tls-cipher-suites", "TLS_MADE_UP"),
    ("apiServer", "tls-private-key-file", "@/other.key"),
    ("apiServer", "client-ca-file", "@/other.crt"),
    ("apiServer", "bind-address", "203.0.113.9"),
    ("apiServer", "secure-port", "10250"),
    ("apiServer", "anonymous-auth", "false"),
    ("apiServer", "authorization-mode", "RBAC"),
    ("apiServer", "authentication-config", "@/bad-cel.yaml"),
    ("apiServer", "admission-control-config-file", "@/nonsense"),
    ("apiServer", "oidc-issuer-url", "http://id.lab.test"),
    ("apiServer", "etcd-cafile", "@/other.crt"),
    ("apiServer", "runtime-config", "apps/v1=false"),
    ("apiServer", "service-account-key-file", "@/other.pub"),
    ("apiServer", "encryption-provider-config", "@/wrong-key.yaml"),
    ("etcd.local", "no-such-flag", "1"),
    ("etcd.local", "election-timeout", "100"),
    ("etcd.local", "listen-metrics-urls", "http://127.0.0.1:10248"),
    ("etcd.local", "quota-backend-bytes", "65536"),
    ("controllerManager", "controllers", "*,nosuchcontroller"),
    ("controllerManager", "cluster-signing-cert-file", "@/bundle.crt"),
    ("controllerManager", "service-account-private-key-file", "@/nonsense"),
    ("controllerManager", "node-cidr-mask-size", "8"),
    ("controllerManager", "cluster-cidr", "10.99.0.0/16"),
    ("controllerManager", "leader-elect-renew-deadline", "90s"),
    ("scheduler", "config", "@/nonsense"),
    ("scheduler", "leader-elect-resource-lock", "endpoints"),
    ("scheduler", "secure-port", "10300"),
    ("patch", "kube-scheduler", "spec: {securityContext: {runAsUser: 4321}}"),
    ("patch", "kube-scheduler", "spec: {containers: [{name: kube-scheduler, resources: {limits: {memory: 4Mi}}}]}"),
    ("patch", "kube-scheduler", "spec: {containers: [{name: kube-scheduler, resources: {limits: {cpu: 1m}}}]}"),
    ("patch", "kube-scheduler", "spec: {containers: [{name: kube-scheduler, image: 'lab.test/workload:1'}]}"),
    ("patch", "etcd", "spec: {containers: [{name: etcd, volumeMounts: [{mountPath: /var/lib/etcd, readOnly: true}]}]}"),
    ("kubelet", "imageGCLowThresholdPercent", "101"),
    ("kubelet", "featureGates", r#"{"NoSuchGate": true}"#),
];

const GOOD: [Change; 33] = [
    ("apiServer", "v", "2"),
    ("apiServer", "profiling", "false"),
    ("apiServer", "request-timeout", "90s"),
    ("apiServer", "enable-admission-plugins", "NodeRestriction,AlwaysPullImages,ValidatingAdmissionWebhook"),
    ("apiServer", "service-node-port-range", "20000-32767"),
    ("apiServer", "tls-min-version", "VersionTLS13"),
    ("apiServer", "client-ca-file", "@/bundle.crt"),
    ("apiServer", "token-auth-file", "@/tokens.csv"),
    ("apiServer", "authentication-token-webhook-config-file", "@/hook.conf"),
    ("apiServer", "audit-webhook-config-file", "@/hook.conf"),
    ("apiServer", "authorization-config", "@/authz.yaml"),
    ("apiServer", "runtime-config", "api/alpha=false"),
    ("apiServer", "watch-cache", "false"),
    ("apiServer", "logging-format", "json"),
    ("apiServer", "etcd-servers", "https://192.0.2.12:2379,https://192.0.2.11:2379"),
    ("apiServer", "service-account-issuer", "https://issuer.lab.test"),
    ("etcd.local", "quota-backend-bytes", "4294967296"),
    ("etcd.local", "listen-metrics-urls", "http://0.0.0.0:2381"),
    ("etcd.local", "auto-compaction-retention", "8"),
    ("controllerManager", "bind-address", "0.0.0.0"),
    ("controllerManager", "controllers", "*,bootstrapsigner,tokencleaner,-ttl"),
    ("controllerManager", "leader-elect", "false"),
    ("controllerManager", "cloud-provider", "external"),
    ("controllerManager", "logging-format", "json"),
    ("controllerManager", "node-monitor-grace-period", "70s"),
    ("scheduler", "bind-address", "0.0.0.0"),
    ("scheduler", "profiling", "false"),
    ("scheduler", "master", "https://balancer.lab.test:6443"),
    ("patch", "kube-scheduler", "spec: {containers: [{name: kube-scheduler, resources: {limits: {memory: 512Mi}}}]}"),
    (
        "patch",
        "kube-scheduler",
        "spec: {containers: [{name: kube-scheduler, securityContext: {readOnlyRootFilesystem: true}}]}",
    ),
    ("patch", "etcd", "spec: {containers: [{name: etcd, env: [{name: HTTPS_PROXY, value: 'http://proxy.lab.test'}]}]}"),
    ("kubelet", "maxOpenFiles", "500000"),
    ("kubelet", "serializeImagePulls", "false"),
];

#[test]
#[ignore = "needs root"]
fn fatal_changes_are_stopped_and_good_ones_are_not() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let (node, base) = (cluster.node(1), lived_in_cluster(cluster.nodes(), Release::NEWEST)?);
        node.sh(&format!("{FILES}\nsed s/AAAA/BBBB/ {KEYS} >wrong-key.yaml"))?;
        node.apply(OBJECTS)?;
        node.wait_for_sh("printf 'apiVersion: lab.test/v1\nkind: Widget\nmetadata: {name: one}' | kubectl apply -f -")?;
        let live = || {
            Ok::<_, anyhow::Error>(format!(
                "{:?} {}",
                process_ids(node)?,
                node.sh("cat /etc/kubernetes/manifests/* /var/lib/kubelet/config.yaml")?
            ))
        };
        let before = live()?;
        let rehearse = |change: &Change| {
            let outcome =
                with_config(node, "plan --rehearse --ignore-preflight-errors all", &changed(node, &base, change)?)?;
            node.sh(&format!("rm -f {PATCHES}/*-trial.yaml"))?;
            Ok::<_, anyhow::Error>(outcome)
        };
        let (mut missed, mut refused, mut by_planner): (Vec<&Change>, Vec<&Change>, Vec<&Change>) = Default::default();
        for change in &FATAL {
            let outcome = rehearse(change)?;
            missed.extend(outcome.succeeded().then_some(change));
            by_planner.extend((!outcome.succeeded() && !outcome.mentions("the rehearsal failed")).then_some(change));
        }
        for change in &GOOD {
            let outcome = rehearse(change)?;
            refused.extend((!outcome.succeeded() || !outcome.mentions("[rehearsal]")).then_some(change));
        }
        shown(format!(
            "of {} fatal, missed {missed:?}; stopped before the rehearsal {by_planner:?}; of {} good, refused {refused:?}",
            FATAL.len(),
            GOOD.len()
        ));
        assert!(
            FATAL.len() - by_planner.len() >= 30
                && missed.len() * 20 <= FATAL.len() - by_planner.len()
                && refused.is_empty()
        );

        // `apply` does the same by default, and points at the line.
        let failed =
            with_config(node, "apply --yes --ignore-preflight-errors all", &changed(node, &base, &FATAL[25])?)?;
        assert!(
            failed.code == 1 && failed.mentions(&format!("{WANTED}:")) && failed.mentions("nothing was changed"),
            "{failed}"
        );
        assert_eq!(live()?, before);
        Ok(())
    })
}

fn changed(node: &Node, base: &Config, (place, name, value): &Change) -> Result<Config> {
    Ok(match *place {
        "patch" => node.write(&format!("{PATCHES}/{name}-trial.yaml"), value).map(|()| base.clone())?,
        "kubelet" => base.clone().set(&format!("kubelet.{name}"), serde_json::from_str::<Value>(value)?),
        _ if *name == "encryption-provider-config" => {
            base.clone().without("cluster.apiServer.extraArgs").api_server_arg(name, &value.replace('@', OWN))
        }
        _ => base.clone().arg(&format!("cluster.{place}.extraArgs"), name, &value.replace('@', OWN)),
    })
}
