//! A cluster from bare hosts, by an ordinary user through a jump host. Both programs send the same folder of programs
//! and images, and verify its checksums.

use anyhow::{Context, Result, ensure};
use kubewright_lab::{Config, Lab, Laptop, Node, Release};

use super::Tool;
use super::report::median;

const LOOKS: usize = 7;

/// Seconds for the build. Then those of an empty `plan`, or of a login to each host in turn.
pub fn measure(lab: &Lab, tool: Tool) -> Result<Vec<f64>> {
    let cluster = lab.cluster(6, Release::NEWEST)?;
    let (hosts, first, laptop) = (&cluster.nodes()[..4], cluster.node(1), Laptop::on(cluster.node(5))?);
    hosts.iter().try_for_each(Node::make_bare)?;
    let stock = Config::new(Release::NEWEST);
    let ours = stock.clone().with_hosts(hosts, 3).set("inventory.ssh.proxyJump", "node6");
    laptop.describe(&laptop.supply(ours, Release::NEWEST)?)?;
    laptop.write("stock.yaml", stock.to_yaml()?)?;
    laptop.write("by-hand.sh", include_str!("by-hand.sh"))?;
    let (build, look) = match tool {
        Tool::Kubewright => {
            ("kubewright apply --config cluster.yaml --yes".to_owned(), "kubewright plan --config cluster.yaml")
        }
        Tool::Kubeadm => {
            (format!("bash by-hand.sh {}", Release::NEWEST), "for n in 1 2 3 4; do ssh -J node6 node$n true; done")
        }
    };
    let seconds = |script: &str| {
        let output = laptop.try_sh(script)?;
        let elapsed = output.elapsed.as_secs_f64();
        output.ok().map(|_| elapsed)
    };
    first.sh("sync")?;
    let built = seconds(&build).inspect_err(|_| eprintln!("{}", cluster.diagnostics()))?;
    let (voters, nodes) = (first.etcd_voters()?, first.sh("kubectl get nodes -o name")?.lines().count());
    ensure!((voters, nodes) == (3, 4), "there are {voters} voters and {nodes} nodes");
    first.wait_for_ready("-n kube-system pods -l tier=control-plane")?;
    first.wait_for_ready("-n kube-system pods -l k8s-app=kube-proxy")?;
    let looks = (0..LOOKS).map(|_| seconds(look)).collect::<Result<Vec<_>>>()?;
    Ok(vec![built, median(&looks).context("nothing was timed")?])
}
