//! Every path that a static Pod will open, and why.

use std::collections::{HashSet, VecDeque};

use kubewright_catalog::{Component, FlagType, NameList, PathRole};
use kubewright_config::{Arg, has_placeholder};
use kubewright_finding::{Source, Span};
use kubewright_yaml::Node;

use super::references::{ETCD_CONFIG, can_refer, references};
use super::view::{PodView, Sight};
use crate::{Credential, Entry, KeySet, Renderer, args_field, paths, resolve};

/// A path that a component will open.
#[derive(Debug, Clone)]
pub struct Need {
    pub component: Component,
    /// As the container names it; clean and absolute.
    pub path: String,
    pub role: PathRole,
    /// What it holds, such as `kubeconfig` or `EncryptionConfiguration`, if that matters.
    pub content: Option<&'static str>,
    pub sight: Sight,
    /// The flag that leads to it.
    pub flag: String,
    /// Where the user's config or patch sets that flag. `None` if the value is kubeadm's own.
    pub span: Option<Span>,
    /// The files through which the flag leads to it, the flag's own first.
    pub via: Vec<Referrer>,
}

/// A file that names another path.
#[derive(Debug, Clone)]
pub struct Referrer {
    /// As the container names it.
    pub path: String,
    /// Where it names the next path, in the file of the node.
    pub span: Span,
}

impl Need {
    /// Whether something that the user wrote leads to it, and not kubeadm's own flags alone.
    pub fn is_users(&self) -> bool {
        self.span.is_some() || !self.via.is_empty()
    }

    /// Such as `--encryption-provider-config` or `/etc/enc/config.yaml (--encryption-provider-config)`.
    pub fn named_by(&self) -> String {
        let files: Vec<_> = self.via.iter().rev().map(|file| file.path.as_str()).collect();
        if files.is_empty() {
            format!("--{}", self.flag)
        } else {
            format!("{} (--{})", files.join(", from "), self.flag)
        }
    }
}

impl Renderer<'_> {
    /// What a static Pod's flags name, and what those files name in turn, as far as the disk knows them.
    pub fn needs(&self, component: Component, view: &PodView) -> Vec<Need> {
        let mut pending: VecDeque<_> = self.needs_of_flags(component, view).into();
        let (mut needs, mut seen) = (Vec::new(), HashSet::new());
        while let Some(need) = pending.pop_front() {
            let is_new = seen.insert((need.path.clone(), need.role, need.content, need.span.is_some()));
            if is_new && !self.may_be_in_image(&need, view) {
                pending.extend(self.needs_of_file(&need, view));
                needs.push(need);
            }
        }
        needs
    }

    /// Whether `init`, `join` or the kubelet will make this path of the node before the control plane needs it.
    pub fn will_be_made(&self, path: &str) -> bool {
        let mut made: Vec<_> = KeySet::of(&self.cluster).flat_map(KeySet::files).map(|it| self.pki_path(it)).collect();
        made.extend(Credential::of(&self.cluster).flat_map(|credential| credential.files(&self.pki_path(""))));
        made.extend(["kubelet.crt", "kubelet.key"].map(|name| format!("{}/pki/{name}", paths::KUBELET_DIR)));
        made.extend([paths::KUBELET_CLIENT_CURRENT, paths::KUBELET_CONFIG, paths::MANIFESTS_DIR].map(String::from));
        made.extend([paths::BOOTSTRAP_KUBELET_KUBECONFIG, self.etcd_data_dir()].map(paths::clean));
        made.iter().any(|made| paths::strip(made, path).is_some())
    }

    fn needs_of_flags(&self, component: Component, view: &PodView) -> Vec<Need> {
        let own = self.flags(component);
        let mut needs = Vec::new();
        for flag in &view.flags {
            let name = if component == Component::Etcd { flag.name.clone() } else { flag.name.replace('_', "-") };
            let Some(usage) = component.path_use(&name) else { continue };
            let unpatched = own.iter().find(|own| own.name == flag.name && own.value == flag.value);
            // Most flags are kubeadm's, and asking the catalogue about each would slow `check` by a fifth.
            let is_kubeadms = unpatched.is_some_and(|own| own.user_index.is_none());
            if !(is_kubeadms && view.flag(&flag.name) == Some(&flag.value)
                || self.is_read(component, &Arg::new(&name, &flag.value), view))
            {
                continue;
            }
            let span = match unpatched {
                Some(own) => self.span_of_flag(component, &own.name, own.user_index),
                None => Some(self.span_in_patches(component, flag)),
            };
            let is_etcd_config = component == Component::Etcd && flag.name == "config-file";
            let content = if is_etcd_config { Some(ETCD_CONFIG) } else { usage.content };
            let paths = usage.paths(&flag.value).into_iter().filter(|path| self.is_known(path));
            needs.extend(paths.map(|path| Need {
                component,
                path: paths::absolute(&view.working_dir, path),
                role: usage.role,
                content,
                sight: view.look(self.disk, path),
                flag: name.clone(),
                span: span.clone(),
                via: Vec::new(),
            }));
        }
        needs
    }

    fn needs_of_file(&self, file: &Need, view: &PodView) -> Vec<Need> {
        let Some((content, host_path)) = file.content.filter(|content| can_refer(content)).zip(file.sight.host_path())
        else {
            return Vec::new();
        };
        let text = self.disk.read(&resolve(self.disk, host_path).0).unwrap_or_default();
        let parsed = kubewright_yaml::parse(&Source::new(host_path, text));
        let Some(document) = parsed.documents.first() else { return Vec::new() };
        let named = references(content, &file.path, &document.root, &|plugin| self.plugin_runs(plugin, view));
        let known = named.into_iter().filter(|reference| self.is_known(&reference.path));
        known
            .map(|reference| Need {
                path: paths::absolute(&view.working_dir, &reference.path),
                role: reference.role,
                content: reference.content,
                sight: view.look(self.disk, &reference.path),
                via: [file.via.clone(), vec![Referrer { path: file.path.clone(), span: reference.span }]].concat(),
                ..file.clone()
            })
            .collect()
    }

    /// Whether the component will act on this occurrence of a flag.
    fn is_read(&self, component: Component, flag: &Arg, view: &PodView) -> bool {
        let known = self.release.flag(component, &flag.name);
        // etcd's flags follow its tag, not the release.
        if known.is_none() && component != Component::Etcd && self.release.is_measured() {
            return false;
        }
        let takes_one = known.is_some_and(|known| known.value_type == FlagType::String);
        if takes_one && view.flag(&flag.name) != Some(&flag.value) {
            return false;
        }
        let is_set = |name| view.flag(name).is_some_and(|value| !value.is_empty());
        let in_tree_cloud = is_set("cloud-provider") && view.flag("cloud-provider") != Some("external");
        match flag.name.as_str() {
            "cert-dir" => !is_set("tls-cert-file"),
            "oidc-ca-file" => is_set("oidc-issuer-url"),
            "cloud-config" if component == Component::ApiServer => {
                self.release.name(NameList::AdmissionPlugins, "PersistentVolumeLabel").is_some()
            }
            "cloud-config" => in_tree_cloud || is_set("external-cloud-volume-plugin"),
            _ => true,
        }
    }

    fn plugin_runs(&self, plugin: &str, view: &PodView) -> bool {
        let lists = |name: &str| {
            let mut flags = view.flags.iter().filter(|flag| flag.name == name);
            flags.any(|flag| flag.value.split(',').any(|listed| listed.trim() == plugin))
        };
        let by_default = self.release.name(NameList::AdmissionPlugins, plugin).is_some_and(|name| !name.off_by_default);
        (by_default || lists("enable-admission-plugins")) && !lists("disable-admission-plugins")
    }

    /// The kubelet expands `$(NAME)`, and some other tool a placeholder. `/dev` and `/proc` are the container's own.
    fn is_known(&self, path: &str) -> bool {
        let is_own = ["/dev/fd/", "/dev/std", "/dev/null", "/proc/"].iter().any(|prefix| path.starts_with(prefix));
        !(is_own || path.contains("$(") || self.cluster.templated && has_placeholder(path))
    }

    /// An image that a patch brings may hold an input itself. Mounting nothing over it would break the Pod.
    fn may_be_in_image(&self, need: &Need, view: &PodView) -> bool {
        let Sight::Unmounted { path } = &need.sight else { return false };
        let is_absent = || resolve(self.disk, path).1 == Entry::Missing && !self.will_be_made(path);
        need.role == PathRole::InputFile && view.image != self.image(need.component) && is_absent()
    }

    fn span_of_flag(&self, component: Component, name: &str, user_index: Option<usize>) -> Option<Span> {
        let field = match (user_index, name) {
            (Some(index), _) => return Some(self.cluster.span(format!("{}[{index}].value", args_field(component)?))),
            (None, "etcd-cafile") => "etcd.external.caFile",
            (None, "etcd-certfile") => "etcd.external.certFile",
            (None, "etcd-keyfile") => "etcd.external.keyFile",
            (None, "etcd-servers") => "etcd.external.endpoints",
            (None, _) => return None,
        };
        self.cluster.etcd.external.is_some().then(|| self.cluster.span(field))
    }

    fn span_in_patches(&self, component: Component, flag: &Arg) -> Span {
        fn find(node: &Node, option: &str) -> Option<Span> {
            if node.as_str().and_then(|word| word.split('=').next()) == Some(option) {
                return Some(node.span.clone());
            }
            let mut children = node.items().iter().chain(node.entries().iter().map(|entry| &entry.value));
            children.find_map(|child| find(child, option))
        }
        let patches = self.patches.of(component.name()).flat_map(|file| file.documents());
        let option = format!("--{}", flag.name);
        patches.filter_map(|patch| find(patch, &option)).last().unwrap_or_else(|| self.cluster.span("kind"))
    }
}
