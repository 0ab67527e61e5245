//! Our strategic merge gives what `kubectl patch --local` gives.

use kubewright_acceptance::*;

fn pod() -> Value {
    let env = json!([{"name": "A", "value": "1"}, {"name": "B", "value": "2"}, {"name": "C", "value": "3"}]);
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "p", "labels": {"a": "1", "b": "2"}, "finalizers": ["x/a", "x/b"]},
        "spec": {
            "containers": [
                {"name": "one", "command": ["a", "b"], "env": env, "ports": [{"containerPort": 1}]},
                {"name": "two", "image": "i"},
            ],
            "tolerations": [{"key": "a"}],
            "volumes": [{"name": "a", "hostPath": {"path": "/a"}}, {"name": "b", "emptyDir": {}}],
        },
    })
}

fn patches() -> Vec<Value> {
    let in_container = |mut patch: Value| {
        patch["name"] = json!("one");
        json!({"spec": {"containers": [patch]}})
    };
    let names = |names: &[&str]| names.iter().map(|name| json!({"name": name})).collect::<Value>();
    vec![
        json!({"metadata": {"labels": {"a": null, "c": "3"}, "finalizers": ["x/c", "x/a"]}}),
        json!({"metadata": {"labels": {"$patch": "replace", "z": "1"}}}),
        json!({"metadata": {"$deleteFromPrimitiveList/finalizers": ["x/a"]}}),
        json!({"spec": {"tolerations": [{"key": "b"}], "securityContext": {"runAsUser": 1, "runAsGroup": null}}}),
        json!({"spec": {"containers": names(&["two", "new", "one"])}}),
        json!({"spec": {"containers": [{"name": "two", "$patch": "delete"}, {"name": "new"}]}}),
        json!({"spec": {"volumes": [{"$patch": "replace"}, {"name": "z"}]}}),
        json!({"spec": {"volumes": [{"name": "a", "$retainKeys": ["name", "emptyDir"], "emptyDir": {}}]}}),
        json!({"spec": {"volumes": [{"emptyDir": {}}]}}),
        in_container(json!({"command": ["c"], "ports": [{"containerPort": 2}, {"containerPort": 1, "name": "p"}]})),
        in_container(json!({"env": names(&["C", "N"])})),
        in_container(json!({"env": names(&["N", "B", "M"])})),
        in_container(json!({"env": names(&["C", "A"])})),
        in_container(json!({"env": [{"name": "A", "value": null}], "ports": null})),
        in_container(json!({"$setElementOrder/env": names(&["C", "N", "A"]), "env": names(&["N"])})),
    ]
}

#[test]
#[ignore = "needs root"]
fn merges_as_kubectl_does() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    machine.write("/root/pod.json", pod().to_string())?;
    let mut faults = Vec::new();
    for patch in patches() {
        let text = patch.to_string();
        let stock =
            machine.run(&["kubectl", "patch", "--local", "-f", "/root/pod.json", "-o", "json", "-p", &text], "")?;
        let mut ours = pod();
        match (kubewright_render::strategic_merge(&mut ours, &patch), stock.succeeded()) {
            (Ok(()), true) => faults.extend(differences(&text, &ours, &stock.json()?)),
            (Err(_), false) => {}
            (ours, _) => faults.push(format!("{text}: ours {ours:?}, stock {stock}")),
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}
