//! `lsp` in a real Neovim, set up as `docs/editors.md` says.

use std::{env, fs};

use kubewright_acceptance::*;

const PAGE: &str = include_str!("../../../../../docs/editors.md");

const CONFIG: &str = "\
apiVersion: kubeadm.k8s.io/v1beta4\r
kind: ClusterConfiguration\r
kubernetesVersion: v1.33.4\r
networking: {dnsDomain: &é🚀 cluster.local, podsubnet: 10.244.0.0/16}\r
apiServer:\r
  extraArgs:\r
";

#[test]
#[ignore = "needs root"]
fn neovim_shows_repairs_describes_and_completes() -> Result<()> {
    let home = tempfile::tempdir()?;
    let set_up = PAGE.split("```lua\n").nth(1).and_then(|rest| rest.split("```").next()).context("no set-up")?;
    let files = [
        ("init.lua", set_up),
        ("session.lua", include_str!("session.lua")),
        ("cluster.yaml", CONFIG),
        ("other.yaml", "kind: PersistentVolumeClaim\nspec: [\n"),
    ];
    files.iter().try_for_each(|(name, text)| fs::write(home.path().join(name), text))?;
    std::os::unix::fs::symlink(built_program("kubewright")?.canonicalize()?, home.path().join("kubewright"))?;

    let mut neovim = lab()?.neovim()?;
    let path = format!("{}:{}", home.path().display(), env::var("PATH")?);
    neovim.current_dir(&home).env_clear().env("HOME", home.path()).env("PATH", path);
    neovim.args(["--headless", "-n", "-u", "init.lua", "cluster.yaml", "-S", "session.lua"]);
    let seen = Output::capture(&mut neovim, "nvim", b"")?.json()?;

    assert_eq!(seen["underlined"], json!(["unknown-field: podsubnet"]), "{seen}");
    assert!(seen["hover"].as_str().is_some_and(|text| text.contains("The Pods' CIDR")), "{seen}");
    assert_eq!(seen["typed"], json!(["unknown-list-entry: AlwaysPul"]), "{seen}");
    assert_eq!(seen["other"], 0, "{seen}");
    let completed = "  - name: enable-admission-plugins\r\n    value: NodeRestriction,AlwaysPullImages\r\n";
    let saved = fs::read_to_string(home.path().join("cluster.yaml"))?;
    assert_eq!(saved, CONFIG.replace("podsubnet", "podSubnet") + completed);
    Ok(())
}
