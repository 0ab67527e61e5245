//! A kubelet that is slow to give its version, or cannot.

use kubewright_acceptance::*;

#[test]
#[ignore = "needs root"]
fn a_slow_kubelet_is_waited_for_and_a_broken_one_is_explained() -> Result<()> {
    let machine = sandbox(Release::NEWEST)?;
    let install = |script: &str| {
        machine.write("/usr/local/bin/kubelet", format!("#!/bin/sh\n{script}\n"))?;
        machine.sh("chmod +x /usr/local/bin/kubelet")
    };
    install("sleep 12; echo Kubernetes v1.32.3")?;
    assert_eq!(Tool::DropIn.run(&machine, "version -o short")?.ok()?, "v1.32.3\n");

    machine.write(CONFIG, Config::new(Release::NEWEST).to_yaml()?)?;
    for (script, cause) in [("echo no such library >&2; exit 127", "no such library"), ("echo hello", "\"hello\"")] {
        install(script)?;
        let refused = Tool::Kubewright.try_phase(&machine, "preflight")?;
        let names_cause = |line: &str| line.contains("[ERROR KubeletVersion]") && line.contains(cause);
        assert!(refused.stderr.lines().any(names_cause), "{refused}");
    }
    Ok(())
}
