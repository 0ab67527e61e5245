//! The objects that an Inventory installs have one owner.

use kubewright_acceptance::*;

const WIDGETS: &str = "
{apiVersion: example.test/v1, kind: Widget, metadata: {name: one, namespace: net}, size: 1}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}]
---
{apiVersion: v1, kind: Namespace, metadata: {name: net}}";

#[test]
#[ignore = "needs root"]
fn manifests_are_installed_in_order_and_take_nothing_of_others() -> Result<()> {
    on_nodes(2, Release::NEWEST, |cluster| {
        let (host, laptop) = (cluster.node(1), Laptop::on(cluster.node(2))?);
        let config = Config::new(Release::NEWEST).quick_keys().with_hosts(&cluster.nodes()[..1], 1);
        laptop.describe(&config.set("inventory.manifests", json!(["objects"])))?;
        let apply = |size: &str, flags: &str| {
            laptop.write("objects/widgets.yaml", WIDGETS.replace("size: 1", &format!("size: {size}")))?;
            laptop.kubewright(&format!("apply --yes {flags}")).map(shown)
        };
        let size = || host.get("-n net widget one").map(|widget| widget["size"].to_string());
        for wanted in ["1", "2"] {
            apply(wanted, "")?.ok()?;
            assert_eq!(size()?, wanted);
            require_nothing_to_do(&laptop)?;
        }
        assert_eq!((apply("large", "")?.code, size()?.as_str()), (1, "2"));

        host.sh(r#"kubectl -n net patch widget one --type merge -p '{"size": 9}'"#)?;
        assert!(apply("2", "")?.ok()?.contains("keeps its hand edits"));
        assert!(apply("3", "")?.mentions("[manifest-owned]") && size()? == "9");
        assert!(apply("3", "--drop-hand-edits")?.succeeded() && size()? == "3");

        host.sh("kubectl create configmap helms; kubectl label configmap helms app.kubernetes.io/managed-by=Helm")?;
        laptop.write("objects/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: helms}, data: {a: b}}")?;
        let refused = apply("4", "")?;
        assert!(refused.code == 1 && refused.mentions("Helm") && size()? == "3", "{refused}");
        Ok(())
    })
}
