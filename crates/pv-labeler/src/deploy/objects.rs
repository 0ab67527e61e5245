//! The Kubernetes objects that run the webhook.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Options;
use crate::volume::CSI_DRIVER;

pub const NAME: &str = "kubewright-pv-labeler";
const PORT: u16 = 8443;
const FILES: &str = "/etc/pv-labeler";

/// The PEM that the API server trusts, and the certificate and key to serve unless the user supplies them.
pub struct Tls {
    pub ca: String,
    pub pair: Option<(String, String)>,
}

/// In the order in which to apply them: the webhook last, since it takes effect at once.
pub fn all(options: &Options, gce_conf: &str, tls: &Tls) -> Vec<Value> {
    let object = |api_version: &str, kind: &str, name: &str, mut rest: Value| {
        rest["apiVersion"] = api_version.into();
        rest["kind"] = kind.into();
        rest["metadata"] = json!({"name": name, "namespace": options.namespace, "labels": labels()});
        rest
    };
    let config = json!({"data": {"gce.conf": encode(gce_conf)}});
    let serving = tls.pair.as_ref().map(|(certificate, key)| {
        json!({"type": "kubernetes.io/tls", "data": {"tls.crt": encode(certificate), "tls.key": encode(key)}})
    });
    let service =
        json!({"spec": {"selector": labels(), "ports": [{"name": "https", "port": 443, "targetPort": "https"}]}});
    let budget = json!({"spec": {
        "selector": {"matchLabels": labels()}, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }});
    let objects = [
        Some(object("v1", "ServiceAccount", NAME, json!({"automountServiceAccountToken": false}))),
        Some(object("v1", "Secret", &secret_name("config"), config)),
        serving.map(|serving| object("v1", "Secret", &secret_name("tls"), serving)),
        Some(object("v1", "Service", NAME, service)),
        Some(object("apps/v1", "Deployment", NAME, deployment(options, gce_conf, tls))),
        Some(object("policy/v1", "PodDisruptionBudget", NAME, budget)),
        Some(webhook(&options.namespace, &tls.ca)),
    ];
    objects.into_iter().flatten().collect()
}

fn deployment(options: &Options, gce_conf: &str, tls: &Tls) -> Value {
    let mut secrets = vec![("config", secret_name("config")), ("tls", secret_name("tls"))];
    let mut env = options.env.clone();
    if let Some(secret) = &options.credentials_secret {
        secrets.push(("credentials", secret.clone()));
        env.push(("GOOGLE_APPLICATION_CREDENTIALS".into(), format!("{FILES}/credentials/key.json")));
    }
    let volumes = secrets.iter().map(|(name, secret)| json!({"name": name, "secret": {"secretName": secret}}));
    let mounts =
        secrets.iter().map(|(name, _)| json!({"name": name, "mountPath": format!("{FILES}/{name}"), "readOnly": true}));
    let env = env.iter().map(|(name, value)| json!({"name": name, "value": value}));
    let apart = json!({"labelSelector": {"matchLabels": labels()}, "topologyKey": "kubernetes.io/hostname"});
    // gce.conf is read once, and a new CA needs its certificate at once, so a change in either replaces the pods.
    let inputs = encode(digest(&SHA256, [gce_conf, &tls.ca].concat().as_bytes()));
    json!({"spec": {
        "replicas": 2,
        "selector": {"matchLabels": labels()},
        "template": {
            "metadata": {"labels": labels(), "annotations": {"kubewright/inputs-sha256": inputs}},
            "spec": {
                "serviceAccountName": NAME,
                "priorityClassName": "system-cluster-critical",
                "terminationGracePeriodSeconds": 20,
                "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"}],
                "affinity": {"podAntiAffinity": {
                    "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}],
                }},
                "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
                "containers": [container(&options.image, env.collect(), mounts.collect())],
                "volumes": Value::from_iter(volumes),
            },
        },
    }})
}

fn container(image: &str, env: Value, mounts: Value) -> Value {
    let get = |path: &str| json!({"path": path, "port": "https", "scheme": "HTTPS"});
    json!({
        "name": "labeler",
        "image": image,
        "args": [
            "serve",
            format!("--cloud-config={FILES}/config/gce.conf"),
            format!("--listen=:{PORT}"),
            format!("--tls-cert-file={FILES}/tls/tls.crt"),
            format!("--tls-private-key-file={FILES}/tls/tls.key"),
            "--shutdown-delay=5",
        ],
        "env": env,
        "ports": [{"name": "https", "containerPort": PORT}],
        "startupProbe": {"httpGet": get("/healthz"), "periodSeconds": 1, "failureThreshold": 30},
        "readinessProbe": {"httpGet": get("/readyz"), "periodSeconds": 2},
        "livenessProbe": {"httpGet": get("/healthz"), "timeoutSeconds": 5},
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "128Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": mounts,
    })
}

fn webhook(namespace: &str, ca: &str) -> Value {
    let is_gce_disk = format!(
        "has(object.spec.gcePersistentDisk) || (has(object.spec.csi) && object.spec.csi.driver == '{CSI_DRIVER}')"
    );
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": NAME, "labels": labels()},
        "webhooks": [{
            "name": "gce-disks.pv-labeler.kubewright",
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": {"name": NAME, "namespace": namespace, "path": "/mutate"}, "caBundle": encode(ca)},
            "rules": [{
                "apiGroups": [""], "apiVersions": ["v1"], "resources": ["persistentvolumes"], "operations": ["CREATE"],
            }],
            // The API server judges this itself, so other volumes pass even when no replica is up.
            "matchConditions": [{"name": "is-gce-disk", "expression": is_gce_disk}],
            // Node affinity cannot be added later, so a volume must not slip through without it.
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "timeoutSeconds": 10,
        }],
    })
}

fn labels() -> Value {
    json!({"app.kubernetes.io/name": NAME})
}

fn secret_name(purpose: &str) -> String {
    format!("{NAME}-{purpose}")
}

fn encode(data: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(data)
}
