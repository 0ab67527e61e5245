//! What a rule sees: one cluster's documents at one release.

mod files;
mod flags;
mod origin;
mod patched;
mod rendered;
mod settings;

use std::sync::{Arc, OnceLock};

use kubewright_catalog::{Component, Release, Version};
use kubewright_config::Documents;
use kubewright_finding::{Source, Span};
use kubewright_render::{Disk, Renderer};
use kubewright_yaml::{Node, Parsed};

use self::files::DeclaredFiles;
pub use self::files::{place_in, plain_content};
pub use self::flags::{FlagSet, UserFlag, span_within};
pub use self::origin::{ClusterApi, Command, MachineRole, Origin};
pub use self::patched::{KUBELET_TARGET, Patched, PatchedObject, arguments, main_container, words};
pub use self::rendered::StaticPod;
pub use self::settings::{Endpoint, POD_SUBNET, SERVICE_SUBNET, Written};
use crate::Surroundings;

/// What is known of a cluster besides its kubeadm documents. It is the same at every release.
#[derive(Debug, Clone, Default)]
pub struct Context {
    pub origin: Origin,
    /// The commands that the documents will be given to.
    pub commands: Vec<Command>,
    /// The user named the command; it was not guessed from the documents.
    pub command_given: bool,
    /// The version in force, if one is known. Without it, the rules run at each release that could read the input.
    pub version: Option<Version>,
    /// Where the input gives that version, unless the command line overrides it.
    pub version_span: Option<Span>,
    /// The other documents of the file, such as StorageClasses, with `List`s unpacked.
    pub foreign: Arc<[Node]>,
    /// A cloud config such as gce.conf that was itself the input.
    pub cloud_config: Option<Arc<Source>>,
    /// Files of the node that the input holds apart from the documents, each like an entry of Cluster API's `files`.
    pub files: Vec<Node>,
    /// The documents are only a part of a config. Findings that need more than `Evidence::Line` are then dropped.
    pub is_fragment: bool,
    /// What may change the documents unseen, such as "a ClusterClass patch".
    pub hidden: Option<&'static str>,
    /// Whether `${VAR}` and the like are unknown values. To a node command they are plain text.
    pub placeholders: bool,
    /// A command that changes the node runs the rules, not `check`.
    pub on_node: bool,
    /// The file is for kubewright alone, so what that repairs by itself is no fault.
    pub has_inventory: bool,
}

/// One cluster's configuration, as a rule sees it.
pub struct Subject<'a> {
    /// With the patches of KubeletConfiguration applied.
    pub documents: &'a Documents,
    pub release: Release,
    pub context: &'a Context,
    pub surroundings: Surroundings<'a>,
    /// What the node's patches make, if it has any that can be seen.
    pub patched: Option<&'a Patched>,
    unpatched: &'a Documents,
    /// The node as a command has rendered it, in place of what the documents alone give.
    node_renderer: Option<&'a Renderer<'a>>,
    flag_sets: Vec<FlagSet<'a>>,
    files: DeclaredFiles<'a>,
    static_pods: OnceLock<Vec<StaticPod>>,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(
        documents: &'a Documents,
        release: Release,
        context: &'a Context,
        surroundings: Surroundings<'a>,
    ) -> Self {
        let declared = match &context.origin {
            Origin::ClusterApi(object) => object.files(),
            _ => &[],
        };
        let files = DeclaredFiles::new(surroundings.disk, declared.iter().chain(&context.files));
        Self {
            documents,
            release,
            context,
            surroundings,
            patched: None,
            unpatched: documents,
            node_renderer: None,
            flag_sets: FlagSet::all(documents, release),
            files,
            static_pods: OnceLock::new(),
        }
    }

    /// The same, with the Pods, the kubelet's configuration and the patches of `renderer`.
    pub(crate) fn rendered_by(self, renderer: &'a Renderer<'a>) -> Self {
        Self { node_renderer: Some(renderer), ..self }
    }

    /// The same, with the flags and kubelet settings that the patches leave.
    pub(crate) fn after<'b>(&'b self, patched: &'b Patched) -> Subject<'b> {
        let mut subject = Subject::new(&patched.documents, self.release, self.context, self.surroundings);
        for line in &patched.command_lines {
            let sets = subject.flag_sets.iter_mut().filter(|set| set.component == line.component);
            sets.for_each(|set| set.patch(line));
        }
        Subject { patched: Some(patched), unpatched: self.unpatched, node_renderer: self.node_renderer, ..subject }
    }

    /// Whether the documents will be given to `command`.
    pub fn serves(&self, command: Command) -> bool {
        self.context.commands.contains(&command)
    }

    /// The Cluster API object that the documents were taken from.
    pub fn cluster_api(&self) -> Option<&'a ClusterApi> {
        match &self.context.origin {
            Origin::ClusterApi(object) => Some(object),
            _ => None,
        }
    }

    /// The file's foreign documents of one kind, such as `StorageClass`.
    pub fn foreign(&self, kind: &'a str) -> impl Iterator<Item = &'a Node> + use<'a> {
        self.context.foreign.iter().filter(move |node| node.get("kind").and_then(Node::as_str) == Some(kind))
    }

    /// Whether `text` holds a placeholder.
    ///
    /// A finding that is placed on such a value is dropped for the rule. It must ask here only about the other
    /// values that it reasons from.
    pub fn is_unknown(&self, text: &str) -> bool {
        self.context.placeholders && kubewright_config::has_placeholder(text)
    }

    /// The user's flags, one set for each process.
    pub fn flag_sets(&self) -> &[FlagSet<'a>] {
        &self.flag_sets
    }

    /// Every flag that the user wrote.
    pub fn flags(&self) -> impl Iterator<Item = &UserFlag<'a>> {
        self.flag_sets.iter().flat_map(|set| &set.flags)
    }

    /// Each value of a flag that counts: all of them for a list, and else the one that wins in each process.
    pub fn flags_named(&self, component: Component, name: &str) -> impl Iterator<Item = &UserFlag<'a>> {
        let sets = self.flag_sets.iter().filter(move |set| set.component == component);
        sets.flat_map(move |set| set.in_force(name))
    }

    /// The occurrence of a flag that wins. For each kubelet apart, see [`Self::kubelets`].
    pub fn flag(&self, component: Component, name: &str) -> Option<&UserFlag<'a>> {
        self.flag_sets.iter().rev().filter(|set| set.component == component).find_map(|set| set.get(name))
    }

    /// The node's disk, with Cluster API's `files` on it. Without `--root`, all else is unknown.
    pub fn disk(&self) -> &dyn Disk {
        &self.files
    }

    /// A file of the node, if its text is known. Links are followed.
    pub fn read(&self, path: &str) -> Option<Arc<Source>> {
        let (real, _) = kubewright_render::resolve(self.disk(), path);
        Some(Source::new(path, self.disk().read(&real)?))
    }

    /// A YAML file of the node, if its text is known. One from Cluster API's `files` is placed in the user's file.
    pub fn read_yaml(&self, path: &str) -> Option<Parsed> {
        match self.files.plain_content(path) {
            Some(content) => Some(kubewright_yaml::parse_embedded_template(content).parsed),
            None => self.read(path).map(|source| kubewright_yaml::parse(&source)),
        }
    }
}
