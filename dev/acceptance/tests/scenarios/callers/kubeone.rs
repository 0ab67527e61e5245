//! KubeOne runs single phases before `init`, with its verbosity before the command.

use super::*;

#[test]
#[ignore = "needs root"]
fn kubeone_prepares_boots_and_resets() -> Result<()> {
    on_nodes(1, Release::NEWEST, |cluster| {
        let node = cluster.node(1);
        node.write(CONFIG, Config::new(Release::NEWEST).to_yaml()?)?;
        let run = |words: &str| kubeadm(node, &format!("--v=6 {words}"));
        // Stock kubeadm pulls even what is there, and the nodes reach no registry.
        if program() == DROP_IN {
            let pulled = run(&format!("config images pull --config={CONFIG}"))?;
            assert_eq!(pulled.lines().filter(|line| line.starts_with("[config/images] ")).count(), 7, "{pulled}");
        }
        for words in ["init phase preflight", "init phase certs all", "init"] {
            run(&format!("{words} --config={CONFIG}"))?;
        }
        assert_eq!(run(&format!("token create {TOKEN} --ttl 1h0m0s"))?, format!("{TOKEN}\n"));
        node.get("-n kube-system secret bootstrap-token-abcdef")?;
        expect_nodes(node, &["node1"])?;
        run("reset --force")?;
        assert_eq!(node.files("/etc/kubernetes/manifests")?.iter().filter(|path| path.ends_with(".yaml")).count(), 0);
        Ok(())
    })
}
