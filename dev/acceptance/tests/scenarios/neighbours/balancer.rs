//! Three control planes behind haproxy, at an address that keepalived moves.

use super::*;

const RELEASE: Release = Release::NEWEST;
const VIP: &str = "192.0.2.100";

const HAPROXY: &str = "
defaults
  mode tcp
  timeout connect 2s
  timeout client 1h
  timeout server 1h
listen api
  bind :8443
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s fall 2 rise 1 on-marked-down shutdown-sessions
  server node1 192.0.2.11:6443
  server node2 192.0.2.12:6443
  server node3 192.0.2.13:6443
  server node4 192.0.2.14:6443
";

fn start_balancer(node: &Node, packages: &Packages, priority: u8) -> Result<()> {
    let instance =
        format!("interface eth0\nvirtual_router_id 51\npriority {priority}\nvirtual_ipaddress {{\n{VIP}\n}}");
    node.write("/etc/keepalived/keepalived.conf", format!("vrrp_instance api {{\n{instance}\n}}\n"))?;
    node.write("/etc/haproxy/haproxy.cfg", HAPROXY)?;
    node.add(packages)?;
    node.sh("systemctl restart haproxy keepalived").map(drop)
}

fn wait_for_vip(node: &Node) -> Result<()> {
    node.wait_for_sh(&format!("ip address show eth0 | grep {VIP}")).map(drop)
}

#[test]
#[ignore = "needs root"]
fn the_first_control_plane_is_lost_and_replaced_behind_a_balancer() -> Result<()> {
    let packages = lab()?.packages(Suite::Stable, &["haproxy", "keepalived"])?;
    on_nodes(4, RELEASE, |cluster| {
        let [first, second, third, spare] = [1, 2, 3, 4].map(|number| cluster.node(number));
        for (node, priority) in [(first, 150), (second, 100), (third, 50)] {
            start_balancer(node, &packages, priority)?;
        }
        wait_for_vip(first)?;
        let config = Config::new(RELEASE).quick_keys().set("cluster.controlPlaneEndpoint", format!("{VIP}:8443"));
        let invitation = Invitation::from_init(&Tool::Kubewright.init(first, &config, "--upload-certs")?)?;
        assert_eq!(invitation.endpoint, format!("{VIP}:8443"));
        for node in [second, third] {
            Tool::Kubewright.run(node, &invitation.control_plane(node))?.ok()?;
        }
        assert_eq!(second.etcd_voters()?, 3);

        // A node's addresses outlive its processes, and would go on answering.
        first.sh("ip link set eth0 down")?;
        first.cut_power()?;
        wait_for_vip(second)?;
        third.wait_for_sh("kubectl create configmap survived --dry-run=client -o json | kubectl apply -f -")?;

        // The second now holds the address and the balancer, and its own API server restarts behind them.
        let changed = config.without("init").api_server_arg("event-ttl", "2h");
        with_config(second, &format!("apply --yes --patches {}", quick_restarts(second)?), &changed)?.ok()?;
        second.sh("pgrep -a kube-apiserver | grep -e --event-ttl=2h")?;

        let refused = Tool::Kubewright.run(spare, &invitation.control_plane(spare))?;
        assert!(refused.code == 1 && refused.mentions("node1"), "{refused}");
        let members = second.etcdctl("member list")?;
        let lost = members.lines().find(|member| member.contains("node1")).and_then(|member| member.split(',').next());
        second.etcdctl(&format!("member remove {}", lost.context("node1 is no member")?))?;
        second.sh("kubectl delete node node1")?;
        Tool::Kubewright.run(spare, &invitation.control_plane(spare))?.ok()?;
        spare.wait_for_ready("nodes node2 node3 node4")?;
        assert_eq!(spare.etcd_voters()?, 3);
        spare.sh("pgrep -a kube-apiserver | grep -e --event-ttl=2h")?;
        spare.get("configmap survived").map(drop)
    })
}
