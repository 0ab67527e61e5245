//! A client that keeps writing to three control planes while they change.

use std::collections::BTreeSet;

use kubewright_acceptance::*;

/// Creates ConfigMaps through whichever API server answers. It prints the name of each that was acknowledged, and
/// `down` when none answered. Its certificate is that which `admin.conf` has at the time.
const SCRIPT: &str = r#"
    cd /root
    write() {
        curl -fsk --max-time 10 --cert client.pem -o /dev/null --json "{\"metadata\": {\"name\": \"w$$-$1\"}}" \
            "https://192.0.2.1$(($1 % 3 + 1)):6443/api/v1/namespaces/default/configmaps" && echo "w$$-$1"
    }
    for ((n = 0; ; n += 4)); do
        [ ! -e stop ] || break
        [ client.pem -nt $KUBECONFIG ] || for part in $(awk '/client-.*-data/ {print $2}' $KUBECONFIG); do
            base64 -d <<<$part
        done >client.pem
        write $n || write $((n + 1)) || write $((n + 2)) || echo down
        sleep 0.5
    done
    touch stopped"#;

pub struct Writer<'a>(&'a Node);

impl<'a> Writer<'a> {
    pub fn start(control_plane: &'a Node) -> Result<Self> {
        control_plane.sh("rm -f /root/{stop,stopped,acknowledged}")?;
        control_plane.spawn(SCRIPT, "/root/acknowledged").map(|()| Self(control_plane))
    }

    /// Gives how often no server answered.
    pub fn require_nothing_lost(self) -> Result<usize> {
        self.0.wait_for_sh("touch /root/stop; test -e /root/stopped")?;
        let (log, stored) = (self.0.read("/root/acknowledged")?, self.0.sh("kubectl get configmaps -o name")?);
        let stored: BTreeSet<&str> = stored.lines().filter_map(|line| line.strip_prefix("configmap/")).collect();
        let (outages, acknowledged): (Vec<_>, Vec<_>) = log.lines().partition(|line| *line == "down");
        let lost: Vec<_> = acknowledged.iter().filter(|name| !stored.contains(**name)).collect();
        ensure!(acknowledged.len() > 5 && lost.is_empty(), "lost {lost:?} of {log}");
        Ok(outages.len())
    }
}
