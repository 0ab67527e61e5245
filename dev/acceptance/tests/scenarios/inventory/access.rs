//! ssh as people have it, and hosts that are not what the file says.

use kubewright_acceptance::*;

const SSH_CONFIG: &str = "Host brain\n  HostName 192.0.2.11\n  Port 2222\n  HostKeyAlias node1\n  User ops\n";
const SUDO: &str = "echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops; echo 'ops:made up' | chpasswd
    printf 'Port 2222\\n' >/etc/ssh/sshd_config.d/port.conf; systemctl restart ssh";
/// The key is in the agent alone.
const WITH_AGENT: &str =
    "export KUBEWRIGHT_SUDO_PASSWORD='made up'; ssh-agent sh -ec 'ssh-add -q moved-key; exec \"$@\"' sh";

#[test]
#[ignore = "needs root"]
fn aliases_ports_agents_and_sudo_work_and_strangers_are_refused() -> Result<()> {
    on_nodes(3, Release::NEWEST, |cluster| {
        let (first, stranger, laptop) = (cluster.node(1), cluster.node(2), Laptop::on(cluster.node(3))?);
        first.sh(SUDO)?;
        laptop.write("ssh.conf", SSH_CONFIG)?;
        laptop.sh("mv ~/.ssh/id_ed25519 moved-key")?;
        let odd = "/srv/it's $(touch here) `a` b";
        laptop.write("odd name", "text")?;
        let own = json!({"name": "node1", "address": "brain", "role": "control-plane", "labels": {"team": "a"}});
        let config = Config::new(Release::NEWEST)
            .quick_keys()
            .set("cluster.controlPlaneEndpoint", "node1:6443")
            .set("inventory.ssh.configFile", "ssh.conf")
            .push("inventory.files", json!({"source": "odd name", "path": odd}))
            .push("inventory.hosts", own);
        let run = |config: &Config, words: &str| {
            laptop.describe(config)?;
            laptop.try_sh(&format!("{WITH_AGENT} kubewright {words} --config cluster.yaml")).map(shown)
        };
        let refuses = |config: &Config, words: &str, reason: &str| {
            let output = run(config, words)?;
            ensure!(output.code == 1 && output.mentions(reason), "{output}");
            Ok(())
        };

        let logins = || first.sh("journalctl --unit ssh | grep -c 'Accepted publickey'");
        let built = run(&config, "apply --yes")?;
        assert!(built.succeeded() && !built.mentions("made up") && !built.mentions("\u{1b}"), "{built}");
        assert_eq!((logins()?.as_str(), first.read(odd)?.as_str()), ("1\n", "text"));
        assert_eq!(first.get("node node1")?["metadata"]["labels"]["team"], "a");
        laptop.write("theirs.conf", "precious")?;
        refuses(&config, "apply --yes --write-kubeconfig theirs.conf", "is not for this cluster")?;
        let unasked =
            shown(laptop.try_sh("ssh-agent sh -ec 'ssh-add -q moved-key; kubewright plan --config cluster.yaml'")?);
        assert!(unasked.code == 1 && unasked.mentions("KUBEWRIGHT_SUDO_PASSWORD"), "{unasked}");

        let with_second = config
            .clone()
            .push("inventory.hosts", json!({"name": "node2", "address": stranger.address(), "role": "worker"}));
        laptop.describe(&with_second)?;
        laptop.write(
            "live.sh",
            format!("stty cols 100 rows 30; {WITH_AGENT} kubewright apply --yes --config cluster.yaml"),
        )?;
        let live = laptop.sh("TERM=xterm script -qec 'bash live.sh' /dev/null")?;
        assert!(live.contains("\u{1b}[2K") && live.contains("node2") && !live.contains("[node2] Writing"), "{live:?}");
        let plan = run(&config, "plan")?.ok()?;
        assert!(plan.contains("not in the Inventory") && plan.contains("node2"), "{plan}");
        run(&config, "apply --yes")?.ok()?;
        first.get("node node2")?;

        stranger.sh("kubeadm reset --force")?;
        let theirs = Config::new(Release::NEWEST).quick_keys().without("cluster.controlPlaneEndpoint");
        Tool::Stock.init(
            stranger,
            &theirs.set("init.localAPIEndpoint.advertiseAddress", stranger.address()),
            "--skip-phases addon",
        )?;
        refuses(&with_second, "apply --yes", "belongs to another cluster")?;
        cluster.node(3).sh("sed -i /^node2,/d /etc/ssh/ssh_known_hosts")?;
        refuses(&with_second, "plan", "Host key verification failed")
    })
}
