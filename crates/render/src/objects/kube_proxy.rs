//! The kube-proxy addon.

use kubewright_catalog::Component;
use kubewright_config::DEFAULT_TOKEN_GROUP;
use serde_json::{Value, json};

use super::{SYSTEM_NAMESPACE, config_map, mark_generated, rbac};
use crate::renderer::to_yaml;
use crate::{Renderer, Result};

const NAME: &str = "kube-proxy";

impl Renderer<'_> {
    /// `addon/kube-proxy`, the ConfigMap first, with the DaemonSet patched. It does not look at `proxy.disabled`.
    pub fn kube_proxy_objects(&self) -> Result<Vec<Value>> {
        let config = to_yaml(&self.kube_proxy_config())?;
        let data = json!({"config.conf": config.trim_end(), "kubeconfig.conf": self.kube_proxy_kubeconfig()});
        let mut map = config_map(NAME, SYSTEM_NAMESPACE, data);
        map["metadata"]["labels"] = json!({"app": NAME});
        if self.kube_proxy.is_none() {
            mark_generated(&mut map);
        }
        let binding =
            rbac::cluster_binding("kubeadm:node-proxier", "system:node-proxier", rbac::service_account_subject(NAME));
        let readers =
            rbac::read_access(NAME, SYSTEM_NAMESPACE, "configmaps", NAME, &[rbac::group(DEFAULT_TOKEN_GROUP)]);
        let mut daemon_set = self.kube_proxy_daemon_set();
        self.patches.apply("kubeproxydaemonset", &mut daemon_set)?;
        Ok([vec![map, rbac::service_account(NAME), binding], readers, vec![daemon_set]].concat())
    }

    /// In kubeadm's layout, since scripts change its `server:` line with sed.
    fn kube_proxy_kubeconfig(&self) -> String {
        format!(
            "\
apiVersion: v1
kind: Config
clusters:
- cluster:
    certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
    server: https://{}
  name: default
contexts:
- context:
    cluster: default
    namespace: default
    user: default
  name: default
current-context: default
users:
- name: default
  user:
    tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token",
            self.cluster_endpoint()
        )
    }

    fn kube_proxy_daemon_set(&self) -> Value {
        let labels = json!({"k8s-app": NAME});
        let node_name = json!({"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}});
        let environment = [vec![node_name], self.environment(Component::KubeProxy)].concat();
        let container = json!({
            "command": [
                "/usr/local/bin/kube-proxy",
                "--config=/var/lib/kube-proxy/config.conf",
                "--hostname-override=$(NODE_NAME)",
            ],
            "env": environment,
            "image": self.image(Component::KubeProxy),
            "imagePullPolicy": "IfNotPresent",
            "name": NAME,
            "securityContext": {"privileged": true},
            "volumeMounts": [
                {"mountPath": "/var/lib/kube-proxy", "name": NAME},
                {"mountPath": "/run/xtables.lock", "name": "xtables-lock"},
                {"mountPath": "/lib/modules", "name": "lib-modules", "readOnly": true},
            ],
        });
        let pod = json!({
            "containers": [container],
            "hostNetwork": true,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "priorityClassName": "system-node-critical",
            "serviceAccountName": NAME,
            "tolerations": [{"operator": "Exists"}],
            "volumes": [
                {"name": NAME, "configMap": {"name": NAME}},
                {"name": "xtables-lock", "hostPath": {"path": "/run/xtables.lock", "type": "FileOrCreate"}},
                {"name": "lib-modules", "hostPath": {"path": "/lib/modules"}},
            ],
        });
        json!({
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": {"labels": labels, "name": NAME, "namespace": SYSTEM_NAMESPACE},
            "spec": {
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": pod},
                "updateStrategy": {"type": "RollingUpdate"},
            },
        })
    }
}
