//! A new issuer or audience must not lock out the Pods that run, on this API server or on any other.

use kubewright_catalog::Component;
use kubewright_render::Tokens;
use serde_json::Value;

use super::Planner;

impl Planner<'_> {
    /// What to lay over the API server's `wanted` Pod.
    pub(super) fn keep_tokens_valid(&mut self, wanted: &Value) -> Tokens {
        let (seen, drops) = (self.seen, self.terms.drop_old_issuers);
        let peers = seen.mirrors.iter().filter(|(name, _)| **name != seen.node.name).map(|(name, pods)| {
            // A mirror Pod is late, and a record holds only what was laid over it.
            let mut pod = pods
                .get(&Component::ApiServer)
                .cloned()
                .unwrap_or_else(|| seen.local.file(Component::ApiServer).clone());
            seen.record(name).tokens.apply(&mut pod);
            Tokens::accepted_by(&pod)
        });
        let written = self.target.node.cluster.api_server.component.extra_args.iter();
        let situation = Situation {
            live: Tokens::accepted_by(seen.local.file(Component::ApiServer)),
            wanted: Tokens::accepted_by(wanted),
            written_first: written
                .filter(|flag| flag.name == "service-account-issuer")
                .map(|it| it.value.clone())
                .next(),
            recorded: self.target.expected.tokens.clone(),
            peers: peers.collect(),
        };
        let (tokens, signer) = (situation.tokens(drops), situation.signer());
        let former = |kept: &[String], wanted: &[String]| -> Vec<String> {
            kept.iter().filter(|name| !wanted.contains(name)).map(|name| name.escape_debug().to_string()).collect()
        };
        let mut kept = former(&tokens.issuers, &situation.wanted.issuers);
        kept.extend(former(&tokens.audiences, &[situation.wanted.audiences.clone(), tokens.issuers.clone()].concat()));
        if !kept.is_empty() {
            self.plan.notes.push(format!(
                "kube-apiserver goes on accepting tokens of {}, which running Pods hold; once they have new ones, \
                 in about an hour, `apply --drop-old-issuers` ends that",
                kept.join(" and ")
            ));
        }
        if let Some(signer) = signer.filter(|signer| tokens.signer.as_ref().is_some_and(|own| own != signer)) {
            self.plan.awaits_peers = true;
            self.plan.notes.push(format!(
                "{} accepts the issuer {}, but signs as it only once every control plane does; `--all-nodes` sees to both",
                seen.node.name,
                signer.escape_debug()
            ));
        }
        let mut after = wanted.clone();
        tokens.apply(&mut after);
        let after = Tokens::accepted_by(&after);
        let dropped =
            [former(&situation.live.issuers, &after.issuers), former(&situation.live.audiences, &after.audiences)];
        if let Some(name) = dropped.iter().flatten().next() {
            self.ends_tokens = true;
            self.plan
                .warnings
                .push(format!("a Pod that still holds a token of {name} will get 401 until it has a new one"));
        }
        tokens
    }
}

#[derive(Default)]
struct Situation {
    /// What this API server accepts now, and what the config has it accept.
    live: Tokens,
    wanted: Tokens,
    /// The issuer that the config names first.
    written_first: Option<String>,
    /// What the last change laid over this node's Pod.
    recorded: Tokens,
    peers: Vec<Tokens>,
}

impl Situation {
    /// kubeadm sorts repeated flags. Its order stays for as long as the issuers do, so that nothing restarts for it.
    fn signer(&self) -> Option<String> {
        let is_same = self.live.issuers == self.wanted.issuers && self.recorded.signer.is_none();
        let written = self.written_first.clone().filter(|first| !is_same && self.wanted.issuers.contains(first));
        written.or_else(|| self.wanted.signer.clone())
    }

    fn tokens(&self, drops: bool) -> Tokens {
        let (Some(present), Some(signer)) = (&self.live.signer, self.signer()) else { return Tokens::default() };
        // An issuer that the config had in second place, and has no more, is one that its user drops.
        let is_needed = |issuer: &&String| {
            let is_signing = *issuer == present || self.peers.iter().any(|peer| peer.signer.as_ref() == Some(issuer));
            !self.wanted.issuers.contains(issuer) && (is_signing || !drops && self.recorded.issuers.contains(issuer))
        };
        let mut issuers: Vec<_> = self.live.issuers.iter().filter(is_needed).cloned().collect();
        let is_dropped = |name: &String| {
            self.live.issuers.contains(name) && !issuers.contains(name) && !self.wanted.issuers.contains(name)
        };
        let is_needed = |name: &&String| {
            !(self.wanted.audiences.contains(name)
                || is_dropped(name)
                || drops && self.recorded.audiences.contains(name) && !issuers.contains(name))
        };
        let audiences: Vec<_> = self.live.audiences.iter().filter(is_needed).cloned().collect();
        let is_accepted = signer == *present || self.peers.iter().all(|peer| peer.issuers.contains(&signer));
        if !is_accepted {
            issuers.push(signer);
            return Tokens { signer: Some(present.clone()), issuers, audiences };
        }
        let is_as_rendered = issuers.is_empty() && self.wanted.signer.as_ref() == Some(&signer);
        Tokens { signer: (!is_as_rendered).then_some(signer), issuers, audiences }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Issuers, and after a slash the audiences.
    fn pod(flags: &str) -> Value {
        let (issuers, audiences) = flags.split_once('/').unwrap_or((flags, ""));
        let issuers = issuers.split(',').map(|issuer| format!("--service-account-issuer={issuer}"));
        let words: Vec<_> =
            issuers.chain((!audiences.is_empty()).then(|| format!("--api-audiences={audiences}"))).collect();
        json!({"spec": {"containers": [{"command": words}]}})
    }

    /// API servers, each with its Pod and its record.
    struct Cluster(Vec<(Value, Tokens)>);

    impl Cluster {
        fn new(servers: usize, flags: &str) -> Self {
            Self(vec![(pod(flags), Tokens::default()); servers])
        }

        /// One round over all servers. Every server must accept every other's tokens at every moment.
        fn apply(&mut self, flags: &str, drops: bool) -> Vec<String> {
            for own in 0..self.0.len() {
                let mut peers: Vec<_> = self.0.iter().map(|(pod, _)| Tokens::accepted_by(pod)).collect();
                let (live, recorded, mut wanted) = (peers.remove(own), self.0[own].1.clone(), pod(flags));
                let written_first = flags.split([',', '/']).next().map(str::to_owned);
                let tokens = Situation { live, wanted: Tokens::accepted_by(&wanted), written_first, recorded, peers }
                    .tokens(drops);
                tokens.apply(&mut wanted);
                self.0[own] = (wanted, tokens);
                let all: Vec<_> = self.0.iter().map(|(pod, _)| Tokens::accepted_by(pod)).collect();
                for (signer, reader) in all.iter().flat_map(|one| all.iter().map(move |other| (one, other))) {
                    assert!(reader.issuers.contains(&signer.issuers[0]), "{all:?}");
                    assert!(signer.audiences.iter().any(|name| reader.audiences.contains(name)), "{all:?}");
                }
            }
            let shown = |Tokens { issuers, audiences, .. }| format!("{}/{}", issuers.join(","), audiences.join(","));
            self.0.iter().map(|(pod, _)| shown(Tokens::accepted_by(pod))).collect()
        }
    }

    #[test]
    fn a_new_issuer_signs_only_once_all_accept_it_and_the_old_stays_until_dropped() {
        let mut cluster = Cluster::new(3, "old");
        assert_eq!(cluster.apply("new", false), ["old,new/old,new", "old,new/old,new", "new,old/new,old"]);
        for _ in 0..2 {
            assert_eq!(cluster.apply("new", false), ["new,old/new,old"; 3]);
        }
        assert_eq!(cluster.apply("new", true), ["new/new"; 3]);
        assert!(cluster.0.iter().all(|(_, record)| *record == Tokens::default()));
    }

    #[test]
    fn an_issuer_that_still_signs_is_not_dropped() {
        assert_eq!(Cluster::new(1, "old").apply("new", true), ["new,old/new,old"]);
    }

    #[test]
    fn a_second_issuer_goes_when_the_config_drops_it() {
        assert_eq!(Cluster::new(1, "new,old").apply("new", false), ["new/new"]);
    }

    #[test]
    fn audiences_stay_too() {
        let mut cluster = Cluster::new(2, "own");
        assert_eq!(cluster.apply("own/vault", false), ["own/vault,own"; 2]);
        assert_eq!(cluster.apply("own/vault", true), ["own/vault"; 2]);
        assert_eq!(cluster.apply("own", false), ["own/own,vault"; 2]);
    }
}
