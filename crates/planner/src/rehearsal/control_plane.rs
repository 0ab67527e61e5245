//! A whole control plane on one machine with no network. It departs from the real one only where it must, and says so.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;

use kubewright_catalog::Component;
use kubewright_config::net::{join_host_port, parse_endpoint, parse_ip};
use kubewright_model::files::Content;
use kubewright_model::json::items;
use kubewright_model::node::endpoint_of;
use kubewright_model::sandbox::{Check, ETCD_DATA, Exam, Failure, Goal, PLAIN_ETCD, Program, Script, Source, Volume};
use kubewright_model::state::inputs;
use kubewright_model::{Context, Error};
use kubewright_pki::Kubeconfig;
use kubewright_render::{PodView, flags_in, paths, resolve};
use serde_json::{Value, json};

use super::{Surroundings, program, set_flag};
use crate::renewal::read_kubeconfig;

const WEBHOOK_PLUGINS: [&str; 2] = ["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"];
/// The flags of what is called over the network, or shown to others.
const OUTSIDE: [(&str, &str); 6] = [
    ("oidc-issuer-url", "the OIDC issuer"),
    ("authentication-config", "the issuers of JWTs"),
    ("authentication-token-webhook-config-file", "the authentication webhook"),
    ("audit-webhook-config-file", "the audit webhook"),
    ("egress-selector-config-file", "the egress proxy"),
    ("tracing-config-file", "the collector of traces"),
];

/// What is to be run.
pub struct Cast<'a> {
    pub node: Surroundings<'a>,
    /// It always has the API server's. Without etcd's, `etcd_image` stands in.
    pub pods: BTreeMap<Component, Value>,
    pub etcd_image: String,
    pub addresses: Vec<IpAddr>,
}

/// A script, and what it cannot show.
#[derive(Clone, Default)]
pub struct Production {
    pub script: Script,
    pub unproved: Vec<String>,
    /// A Pod has other containers, which are not run, and for want of which it may fail.
    pub lacks_helpers: bool,
}

impl Cast<'_> {
    /// `files` are those that differ from the node's. `checks` are added to those that need no data.
    pub fn produce(
        &self,
        files: kubewright_model::sandbox::Substitutes,
        checks: Vec<Check>,
    ) -> Result<Production, Failure> {
        let script = Script { files, addresses: self.addresses.clone(), ..Script::default() };
        let mut production = Production { script, ..Production::default() };
        let pod = self.pods.get(&Component::ApiServer).unwrap_or(&Value::Null);
        let own = endpoint_of(pod).context("the API server's manifest does not say where it listens")?;
        let view = PodView::new(Component::ApiServer, pod);
        let bound = view.flag("bind-address").filter(|it| parse_ip(it).is_some_and(|it| it.is_loopback()));
        let port = view.flag("secure-port").map_or(own.bind_port.to_string(), str::to_owned);
        let server = format!("https://{}", join_host_port(bound.unwrap_or(&own.advertise_address), port));

        let etcd = self.etcd(&mut production)?;
        let has_own_etcd = !etcd.pod.is_null();
        production.script.programs.push(etcd);
        for component in [Component::ApiServer, Component::ControllerManager, Component::Scheduler] {
            let Some(pod) = self.pods.get(&component) else { continue };
            let mut program = program(component, pod, self.node, &mut production.script.files)?;
            if component == Component::ApiServer {
                self.choose_store(&mut program, has_own_etcd, &mut production.unproved);
                self.do_without_webhooks(&mut program, &mut production)?;
            } else {
                self.turn_to(&server, component, &mut program, &mut production)?;
            }
            production.script.programs.push(program);
        }
        for (component, pod) in &self.pods {
            if items(pod, "/spec/containers").len() + items(pod, "/spec/initContainers").len() > 1 {
                production.lacks_helpers = true;
                production.unproved.push(format!("the other containers of {component}"));
            }
        }
        production.script.goal = Goal::Serve(self.exam(server, &view, checks)?);
        Ok(production)
    }

    fn exam(&self, server: String, api_server: &PodView, mut checks: Vec<Check>) -> Result<Exam, Error> {
        let clients = checks.iter().filter_map(|check| match check {
            Check::Client { kubeconfig, .. } => Some(kubeconfig.as_str()),
            _ => None,
        });
        let embedded = |path: &str| {
            read_kubeconfig(self.node.disk, Path::new(path))?.to_yaml().context(format!("cannot read {path}"))
        };
        let mut kubeconfigs: BTreeMap<_, _> =
            clients.filter_map(|it| Some((it.to_owned(), embedded(it).ok()?))).collect();
        let examiner = paths::CONTROLLER_MANAGER_KUBECONFIG;
        kubeconfigs.insert(examiner.to_owned(), embedded(examiner)?);
        checks.retain(|it| !matches!(it, Check::Client { kubeconfig, .. } if !kubeconfigs.contains_key(kubeconfig)));
        checks.push(Check::Write);
        let prefix = format!("/{}/", api_server.flag("etcd-prefix").unwrap_or("registry").trim_matches('/'));
        Ok(Exam { server, kubeconfigs, checks, prefix })
    }

    fn etcd(&self, production: &mut Production) -> Result<Program, Failure> {
        let pod = self.pods.get(&Component::Etcd).unwrap_or(&Value::Null);
        let view = PodView::new(Component::Etcd, pod);
        let data = Source::Scratch(ETCD_DATA.to_owned());
        let Some(folder) = view.flag("data-dir").filter(|_| view.flag("config-file").is_none()) else {
            production.unproved.extend((!pod.is_null()).then(|| "etcd's own settings".to_owned()));
            return Ok(lone_etcd(&self.etcd_image, data));
        };
        let mut etcd = program(Component::Etcd, pod, self.node, &mut production.script.files)?;
        let folder = paths::absolute(&view.working_dir, folder);
        let read_only = view.mount_of(&folder).is_some_and(|mount| mount.read_only);
        etcd.volumes.retain(|volume| volume.at != folder);
        etcd.volumes.push(Volume { at: folder, source: data, read_only });

        let flag = |name| flag(&etcd, name).unwrap_or_default();
        let (name, peers) =
            (view.flag("name").map_or("default".to_owned(), |_| flag("name")), flag("initial-advertise-peer-urls"));
        let alone = Vec::from_iter(peers.split(',').map(|url| format!("{name}={url}"))).join(",");
        let listening = [flag("listen-client-urls"), PLAIN_ETCD.to_owned()].join(",");
        set_flag(&mut etcd, "listen-client-urls", Some(listening.trim_start_matches(',')));
        set_flag(&mut etcd, "initial-cluster", Some(&alone));
        set_flag(&mut etcd, "initial-cluster-state", None);
        set_flag(&mut etcd, "wal-dir", None);
        Ok(etcd)
    }

    fn is_own(&self, url: &str) -> bool {
        let host = parse_endpoint(url.split_once("://").map_or(url, |(_, rest)| rest)).map_or("", |(host, _)| host);
        host == "localhost" || parse_ip(host).is_some_and(|it| it.is_loopback() || self.addresses.contains(&it))
    }

    /// It keeps the ways to the node's own member, so that a wrong one shows.
    fn choose_store(&self, server: &mut Program, has_own_etcd: bool, unproved: &mut Vec<String>) {
        let urls = flag(server, "etcd-servers").unwrap_or_default();
        let own = Vec::from_iter(urls.split(',').filter(|url| has_own_etcd && self.is_own(url)));
        if own.is_empty() {
            set_flag(server, "etcd-servers", Some(PLAIN_ETCD));
            ["etcd-cafile", "etcd-certfile", "etcd-keyfile"].iter().for_each(|name| set_flag(server, name, None));
            unproved.push("the connection to etcd".to_owned());
        } else {
            set_flag(server, "etcd-servers", Some(&own.join(",")));
        }
        set_flag(server, "etcd-servers-overrides", None);
    }

    /// One that cannot be reached must not deny what the real one would allow.
    fn do_without_webhooks(&self, server: &mut Program, production: &mut Production) -> Result<(), Error> {
        let listed = |server: &Program, name| {
            let lists = flags_in(server.words.iter().map(String::as_str)).filter(|(own, _)| *own == name);
            let names = lists
                .flat_map(|(_, list)| list.split(','))
                .filter(|it| !it.is_empty() && !WEBHOOK_PLUGINS.contains(it));
            Vec::from_iter(names.map(str::to_owned))
        };
        let (enabled, mut disabled) =
            (listed(server, "enable-admission-plugins"), listed(server, "disable-admission-plugins"));
        disabled.extend(WEBHOOK_PLUGINS.map(str::to_owned));
        set_flag(server, "enable-admission-plugins", Some(enabled.join(",").as_str()).filter(|it| !it.is_empty()));
        set_flag(server, "disable-admission-plugins", Some(&disabled.join(",")));
        if flag(server, "audit-webhook-mode").is_some_and(|mode| mode == "blocking" || mode == "blocking-strict") {
            set_flag(server, "audit-webhook-mode", Some("batch"));
        }
        let outside = OUTSIDE.iter().filter(|(name, _)| flag(server, name).is_some());
        production.unproved.extend(outside.map(|(_, what)| (*what).to_owned()));

        let mut modes = listed(server, "authorization-mode");
        let mut has_webhook = modes.iter().any(|mode| mode == "Webhook");
        if has_webhook {
            // Asking it first would only cost each request its retries.
            modes.retain(|mode| mode != "Webhook" && mode != "RBAC");
            set_flag(
                server,
                "authorization-mode",
                Some(&[modes, vec!["RBAC".into(), "Webhook".into()]].concat().join(",")),
            );
        }
        let path = self.on_node(server, Component::ApiServer, "authorization-config");
        let mut config = path.as_ref().and_then(|path| self.node.disk.yaml_or_null(path).ok()).unwrap_or_default();
        if let Some((path, all)) = path.zip(config.get_mut("authorizers").and_then(Value::as_array_mut)) {
            let (mut webhooks, mut others): (Vec<_>, Vec<_>) = all.drain(..).partition(|it| it["type"] == "Webhook");
            if !webhooks.is_empty() {
                others.extend(
                    others.iter().all(|it| it["type"] != "RBAC").then(|| json!({"type": "RBAC", "name": "stand-in"})),
                );
                others.append(&mut webhooks);
                (*all, has_webhook) = (others, true);
                production.script.files.insert(path, Some((config.to_string().into(), 0o644)));
            }
        }
        production.unproved.extend(has_webhook.then(|| "the authorization webhook".to_owned()));
        Ok(())
    }

    /// Has a controller talk to the sandbox's API server, where it would go through a balancer.
    fn turn_to(
        &self,
        server: &str,
        component: Component,
        program: &mut Program,
        production: &mut Production,
    ) -> Result<(), Error> {
        let needs = inputs::needs(self.node.disk, component, &program.pod).into_iter();
        for need in needs.filter(|need| need.content == Some("kubeconfig")) {
            let Some(path) = need.sight.host_path().map(|path| resolve(self.node.disk, path).0) else { continue };
            let kubeconfig =
                self.node.disk.content(&path).ok().flatten().and_then(|text| Kubeconfig::parse(text.0).ok());
            if let Some(mut kubeconfig) = kubeconfig.filter(|it| !self.is_own(it.server())) {
                kubeconfig.set_server(server);
                let text = kubeconfig.to_yaml().context(format!("cannot read {path}"))?;
                production.script.files.insert(path, Some((Content::from(text), 0o644)));
            }
        }
        if flag(program, "master").is_some_and(|url| !self.is_own(&url)) {
            set_flag(program, "master", Some(server));
            production.unproved.push(format!("the --master of {component}"));
        }
        Ok(())
    }

    fn on_node(&self, program: &Program, component: Component, name: &str) -> Option<String> {
        let sight = PodView::new(component, &program.pod).look(self.node.disk, &flag(program, name)?);
        Some(resolve(self.node.disk, sight.host_path()?).0)
    }
}

/// An etcd with no settings of anybody's, which clients reach at [`PLAIN_ETCD`].
pub fn lone_etcd(image: &str, data: Source) -> Program {
    let (listen, advertise) =
        (format!("--listen-client-urls={PLAIN_ETCD}"), format!("--advertise-client-urls={PLAIN_ETCD}"));
    // It has no peers, and the usual port may be that of an external etcd on this node.
    let peers = "--listen-peer-urls=http://127.0.0.1:0";
    let words = ["etcd", "--data-dir=/data", "--quota-backend-bytes=68719476736", &listen, &advertise, peers];
    Program {
        name: Component::Etcd.to_string(),
        image: image.to_owned(),
        words: words.map(str::to_owned).into(),
        volumes: vec![Volume::new("/data", data)],
        ..Program::default()
    }
}

fn flag(program: &Program, name: &str) -> Option<String> {
    let all = flags_in(program.words.iter().map(String::as_str));
    all.filter(|(own, _)| own.replace('_', "-") == name).last().map(|(_, value)| value.to_owned())
}
