//! A client that keeps writing to three control planes while they change.

use std::collections::BTreeSet;

use kubewright_acceptance::*;

/// Creates ConfigMaps through whichever API server answers, and prints the name of each that was acknowledged.
const SCRIPT: &str = r#"
cd /root
for ((n = 0; ; n++)); do
  [ ! -e stop ] || break
  curl -fsk --max-time 10 --cert client.crt --key client.key -o /dev/null --json "{\"metadata\": {\"name\": \"w$n\"}}" \
    "https://192.0.2.1$((n % 3 + 1)):6443/api/v1/namespaces/default/configmaps" && echo "w$n" || true
  sleep 0.3
done
touch stopped"#;

pub struct Writer<'a>(&'a Node);

impl<'a> Writer<'a> {
    pub fn start(control_plane: &'a Node) -> Result<Self> {
        for (part, field) in [("crt", "certificate"), ("key", "key")] {
            control_plane.sh(&format!(
                "awk '/client-{field}-data/ {{print $2}}' $KUBECONFIG | base64 -d >/root/client.{part}"
            ))?;
        }
        control_plane.spawn(SCRIPT, "/root/acknowledged").map(|()| Self(control_plane))
    }

    pub fn require_nothing_lost(self) -> Result<()> {
        self.0.wait_for_sh("touch /root/stop; test -e /root/stopped")?;
        let (acknowledged, stored) = (self.0.read("/root/acknowledged")?, self.0.sh("kubectl get configmaps -o name")?);
        let stored: BTreeSet<&str> = stored.lines().filter_map(|line| line.strip_prefix("configmap/")).collect();
        let lost: Vec<&str> = acknowledged.lines().filter(|name| !stored.contains(name)).collect();
        ensure!(acknowledged.lines().count() > 20 && lost.is_empty(), "lost {lost:?} of {acknowledged}");
        Ok(())
    }
}
