//! KubeletConfiguration and KubeProxyConfiguration, with kubeadm's defaults and spelt as Go writes them.

use kubewright_catalog::{Schema, Shape};
use kubewright_config::{ApiVersion, Duration, Kind};
use serde_json::{Map, Value, json};

use crate::patch::{canonical_quantity, is_zero};
use crate::{Quirk, Renderer, paths};

impl Renderer<'_> {
    /// The KubeletConfiguration that all nodes share, as `kubelet-config` stores it.
    pub fn kubelet_config(&self) -> Value {
        let defaults = json!({
            "authentication": {
                "anonymous": {"enabled": false},
                "webhook": {"enabled": true},
                "x509": {"clientCAFile": self.pki_path("ca.crt")},
            },
            "authorization": {"mode": "Webhook"},
            "cgroupDriver": "systemd",
            "clusterDNS": self.dns_service_address().map(|address| [address.to_string()]),
            "clusterDomain": self.cluster.networking.dns_domain,
            "healthzBindAddress": "127.0.0.1",
            "healthzPort": 10248,
            "staticPodPath": paths::MANIFESTS_DIR,
        });
        let mut config = with_defaults(self.kubelet.as_ref(), &defaults);
        config["rotateCertificates"] = json!(true);
        self.finish(Kind::Kubelet, config)
    }

    /// The KubeProxyConfiguration, as the `kube-proxy` ConfigMap stores it.
    pub fn kube_proxy_config(&self) -> Value {
        let defaults = json!({
            "bindAddress": if self.is_ipv6() { "::" } else { "0.0.0.0" },
            "clientConnection": {"kubeconfig": "/var/lib/kube-proxy/kubeconfig.conf"},
            "clusterCIDR": self.cluster.networking.pod_subnet,
            "mode": if self.has(Quirk::ExplicitProxyMode) { "iptables" } else { "" },
        });
        self.finish(Kind::KubeProxy, with_defaults(self.kube_proxy.as_ref(), &defaults))
    }

    fn finish(&self, kind: Kind, mut config: Value) -> Value {
        let api_version = kind.api_version(ApiVersion::V1Beta4);
        if let Some(schema) = self.release.schema(api_version, kind.name()) {
            config = as_go_writes(config, schema);
        }
        config["apiVersion"] = json!(api_version);
        config["kind"] = json!(kind.name());
        config
    }
}

/// `written`, with each default in the place of an absent value or an empty string. A map gives a map.
fn with_defaults(written: Option<&Value>, defaults: &Value) -> Value {
    let Some(defaults) = defaults.as_object() else {
        return written.filter(|value| !value.is_null() && *value != "").unwrap_or(defaults).clone();
    };
    let mut merged = written.and_then(Value::as_object).cloned().unwrap_or_default();
    for (name, default) in defaults {
        merged.insert(name.clone(), with_defaults(merged.get(name), default));
    }
    Value::Object(merged)
}

/// What comes out when Go decodes `value` into the type and encodes it again. Null stands for the zero value.
fn as_go_writes(value: Value, schema: Schema) -> Value {
    match (schema.shape(), value) {
        (Shape::Struct, Value::Null) => struct_as_go_writes(Map::new(), schema),
        (Shape::Struct, Value::Object(fields)) => struct_as_go_writes(fields, schema),
        (Shape::List(item), Value::Array(items)) => items.into_iter().map(|value| as_go_writes(value, item)).collect(),
        (Shape::Map(item), Value::Object(map)) => map.into_iter().map(|(k, v)| (k, as_go_writes(v, item))).collect(),
        (Shape::Duration | Shape::DurationOrInt, Value::String(text)) => {
            json!(text.parse::<Duration>().map_or(text, String::from))
        }
        (Shape::Duration, Value::Null) => json!("0s"),
        (Shape::Quantity, Value::Null) => json!("0"),
        (Shape::Quantity, quantity) => canonical_quantity(&quantity),
        (Shape::String, Value::Null) => json!(""),
        (Shape::Bool, Value::Null) => json!(false),
        (Shape::Int { .. } | Shape::Uint { .. } | Shape::Float | Shape::DurationOrInt, Value::Null) => json!(0),
        (_, value) => value,
    }
}

fn struct_as_go_writes(mut written: Map<String, Value>, schema: Schema) -> Value {
    let mut fields = Map::new();
    for field in schema.fields() {
        let value = written.remove(field.name).unwrap_or_default();
        let is_unset = value.is_null();
        let value = if is_unset && field.pointer { value } else { as_go_writes(value, field.schema) };
        let can_be_empty = !matches!(field.schema.shape(), Shape::Struct | Shape::DurationOrInt);
        let is_empty = if field.pointer { is_unset } else { can_be_empty && is_zero(&value) };
        if !(field.omit_empty && is_empty || field.omit_zero && is_unset) {
            fields.insert(field.name.to_owned(), value);
        }
    }
    // A field that the catalogue does not know may be real in a release that it only infers.
    fields.append(&mut written);
    Value::Object(fields)
}
