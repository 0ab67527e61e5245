//! What `init` writes is what stock kubeadm writes, at every release.

mod configs;
mod mounts;
mod strategic;

use kubewright_acceptance::*;

use self::configs::Case;

/// Prints every file as `=== PATH MODE` and its text. Keys and certificates are shown by what is not random in them.
const DUMP: &str = r#"
describe() {
    openssl x509 -noout -subject -issuer -dates -dateopt iso_8601 -text \
        -certopt no_serial,no_validity,no_sigdump,no_subject,no_issuer |
        grep -vE '^ +([0-9A-Fa-f]{2}:?)+$' | sed -E 's/^(not[A-Za-z]+=[0-9]+-[0-9]+).*/\1/'
}
find /etc/kubernetes /var/lib/kubelet /srv/pki -type f 2>/dev/null | while read -r file; do
    echo "=== $file $(stat -c %a "$file")"
    case $file in
    *.crt) describe <"$file" ;;
    *.key | *.pub) head -1 "$file" ;;
    *.conf)
        sed -E '/^preferences: \{\}/d; s/(-data): .*/\1: set/' "$file"
        echo "=== $file.crt 0"
        sed -n 's/.*client-certificate-data: //p' "$file" | base64 -d | describe ;;
    *) cat "$file" ;;
    esac
done
"#;

/// The files that a tool's phases leave on an empty machine.
fn written_by(tool: Tool, machine: &Machine, case: &Case) -> Result<Value> {
    let program = tool.program();
    let phases = case.phases.iter().map(|phase| format!("{program} init phase {phase} --config {CONFIG} >&2\n"));
    let dump = machine.sh(&format!(
        "rm -rf /etc/kubernetes/* /var/lib/kubelet/* /srv/pki\n{}\n{}bash /root/dump.sh",
        case.before,
        phases.collect::<String>()
    ))?;
    let mut files = json!({});
    for file in format!("\n{dump}").split("\n=== ").skip(1) {
        let (heading, text) = file.split_once('\n').unwrap_or((file, ""));
        let (path, mode) = heading.split_once(' ').context("no mode")?;
        let is_yaml = path.ends_with(".yaml") || path.ends_with(".conf");
        let content = if is_yaml { yaml(text)? } else { text.lines().map(str::trim).collect() };
        files[path] = json!({"mode": mode, "content": content});
    }
    Ok(files)
}

/// The objects that `--print-manifest` shows, by kind.
fn addon(tool: Tool, machine: &Machine, args: &str) -> Result<Value> {
    let printed = tool.run(machine, &format!("init phase addon {args} --print-manifest"))?.ok()?;
    let mut objects = json!({});
    for text in format!("\n{printed}").split("\n---\n").filter(|text| !text.trim().is_empty()) {
        let mut object = yaml(text)?;
        // Stock adds the hash only when it uploads, and spells out two things that the API server drops.
        object["metadata"]["resourceVersion"].take();
        object.pointer_mut("/spec/template/spec/containers/0/volumeMounts/1/readOnly").map(Value::take);
        if let Some(config) = object["data"]["config.conf"].as_str().map(yaml) {
            object["data"]["config.conf"] = config?;
            object["metadata"]["annotations"].take();
        }
        let kind = object["kind"].as_str().context("no kind")?.to_owned();
        objects[kind] = object;
    }
    Ok(objects)
}

fn compare(release: Release) -> Result<()> {
    let machine = sandbox(release)?;
    let mut faults = Vec::new();
    machine.write("/root/dump.sh", DUMP)?;
    for (path, text) in configs::FILES {
        machine.write(path, text)?;
    }
    for case in configs::cases(release) {
        machine.write(CONFIG, case.config.to_yaml()?)?;
        let stock = written_by(Tool::Stock, &machine, &case)?;
        ensure!(
            stock["/etc/kubernetes/manifests/kube-apiserver.yaml"].is_object(),
            "{}: nothing to compare",
            case.name
        );
        faults.extend(differences(case.name, &written_by(Tool::DropIn, &machine, &case)?, &stock));
    }

    machine.write(CONFIG, configs::addons(release).to_yaml()?)?;
    // Before 1.32 stock refuses a config beside --print-manifest.
    let settings = if release.minor < 32 {
        format!("--kubernetes-version {} --image-repository mirror.test/k8s", release.tag())
    } else {
        format!("--config {CONFIG}")
    };
    for name in ["coredns", "kube-proxy"] {
        let args = format!("{name} {settings}");
        let stock = addon(Tool::Stock, &machine, &args)?;
        ensure!(stock["ServiceAccount"].is_object(), "{name}: nothing to compare");
        faults.extend(differences(name, &addon(Tool::DropIn, &machine, &args)?, &stock));
    }
    ensure!(faults.is_empty(), "at {release}:\n{}", faults.join("\n"));
    Ok(())
}

macro_rules! at_releases {
    ($($name:ident: $release:ident),*) => {
        const _: () = assert!([$(Release::$release),*].len() == Release::ALL.len(), "a release has no test here");
        $(
            #[test]
            #[ignore = "needs root"]
            fn $name() -> Result<()> {
                compare(Release::$release)
            }
        )*
    };
}

at_releases!(as_1_30: V1_30, as_1_31: V1_31, as_1_32: V1_32, as_1_33: V1_33, as_1_34: V1_34);
