//! What kustomize makes of Cluster API's objects, with every value still in its place.
//!
//! Only the outermost kustomizations are built, since a base or a patch is not what gets deployed. A patch whose
//! object cannot be seen is checked as a fragment.

mod build;
mod kustomization;
mod patch;
mod select;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use kubewright_finding::{Finding, Source, Span};
use kubewright_render::paths;
use kubewright_yaml::Document;

use self::kustomization::Kustomization;
use super::{Member, Tree};
use crate::input::{Doubt, marks};

/// An object as one build leaves it.
#[derive(Debug, Clone)]
pub(super) struct Object {
    pub(super) document: Document,
    pub(super) doubt: Doubt,
    /// Objects of one scope may refer to each other. A build that holds one base twice has several.
    pub(super) scope: usize,
    /// The folder of the outermost kustomization.
    pub(super) folder: String,
    /// The document, and then each patch.
    pub(super) places: Vec<Span>,
    /// The paths of those places, and of the kustomizations on the way.
    paths: Vec<String>,
    /// Some file that makes it is among the inputs.
    pub(super) is_asked_for: bool,
    /// The names and namespaces that it has had, by any of which a patch may call it.
    names: Vec<String>,
    namespaces: Vec<String>,
}

/// What the builds made, and of which files.
#[derive(Default)]
pub(super) struct Builds {
    pub(super) objects: Vec<Object>,
    /// The files whose objects are among `objects`, and must not be checked apart.
    pub(super) taken: HashSet<String>,
    /// The files that some kustomization uses as patches.
    pub(super) patches: HashSet<String>,
    /// The kustomizations that are too large to build.
    pub(super) refusals: Vec<Finding>,
}

impl Builds {
    /// The files that go into some object.
    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.objects.iter().flat_map(|object| &object.paths).map(String::as_str)
    }
}

struct Builder<'a> {
    tree: &'a dyn Tree,
    inputs: BTreeMap<&'a str, &'a Arc<Source>>,
    /// By folder.
    kustomizations: HashMap<String, Option<Rc<Kustomization>>>,
    /// The documents of each file that was read, by path.
    documents: HashMap<String, Rc<[Document]>>,
    scopes: usize,
    /// What is left of the limit on one build's work.
    steps: usize,
    builds: Builds,
}

/// Builds every kustomization that is among `members`, or that names one of them.
pub(super) fn build(members: &[Member<'_>], tree: &dyn Tree) -> Builds {
    let mut builder = Builder {
        tree,
        inputs: members.iter().map(|member| (member.path.as_str(), &member.file.source)).collect(),
        kustomizations: HashMap::new(),
        documents: HashMap::new(),
        scopes: 0,
        steps: 0,
        builds: Builds::default(),
    };
    let mut found = Vec::new();
    for member in members {
        if marks::is_kustomization(paths::file_name(&member.path)) {
            found.extend(builder.kustomization_in(&member.folder));
        } else if member.may_be_kustomized() {
            found.extend(builder.nearest_that_names(&member.path));
            let documents = member.file.parts.iter().take(1).flat_map(|part| &part.others);
            found.extend(documents.filter_map(|document| builder.of_flux(&member.path, &document.root)));
        }
    }
    let inner = builder.folders_below(&found);
    let mut seen = HashSet::new();
    for outermost in
        found.iter().filter(|own| seen.insert(Rc::as_ptr(own)) && (own.is_flux || !inner.contains(&own.folder)))
    {
        builder.build_outermost(outermost);
    }
    builder.builds
}

impl Builder<'_> {
    fn read(&self, path: &str) -> Option<Arc<Source>> {
        self.inputs.get(path).map(|source| Arc::clone(source)).or_else(|| self.tree.read(path))
    }

    fn kustomization_in(&mut self, folder: &str) -> Option<Rc<Kustomization>> {
        if let Some(known) = self.kustomizations.get(folder) {
            return known.clone();
        }
        let read = |name: &&str| {
            let path = paths::join(folder, name);
            let root = kubewright_yaml::parse_template(&self.read(&path)?).parsed.documents.into_iter().next()?.root;
            Some(Rc::new(Kustomization::new(path, root)))
        };
        let found = marks::KUSTOMIZATIONS.iter().find_map(read);
        self.kustomizations.insert(folder.to_owned(), found.clone());
        found
    }

    fn nearest_that_names(&mut self, path: &str) -> Option<Rc<Kustomization>> {
        super::folders_above(path).find_map(|folder| self.kustomization_in(folder).filter(|own| own.names(path)))
    }

    /// Flux's Kustomization patches a folder that it names from the top of the repository.
    fn of_flux(&mut self, path: &str, object: &kubewright_yaml::Node) -> Option<Rc<Kustomization>> {
        let spec = object.get("spec").filter(|_| marks::is_flux_kustomization(object))?;
        let named = crate::input::text(spec, "path");
        let mut targets = super::folders_above(path).map(|top| paths::join(top, named));
        let resources = targets.find_map(|folder| {
            let start = format!("{}/", folder.trim_end_matches('/'));
            let inside = self.inputs.range(start.as_str()..).map(|(path, _)| *path);
            let inside: Vec<_> = inside.take_while(|path| path.starts_with(&start)).map(str::to_owned).collect();
            match self.kustomization_in(&folder) {
                Some(_) => Some((folder.clone(), vec![folder])),
                // Flux then takes every file.
                None => (!inside.is_empty()).then_some((folder, inside)),
            }
        });
        let (folder, resources) = resources.unwrap_or_else(|| (paths::parent(path), Vec::new()));
        Some(Rc::new(Kustomization::of_flux(path.to_owned(), folder, spec.clone(), resources)))
    }

    /// The folders that `outer` use as bases or components, at any depth.
    fn folders_below(&mut self, outer: &[Rc<Kustomization>]) -> HashSet<String> {
        let (mut inner, mut pending, mut seen) = (HashSet::new(), outer.to_vec(), HashSet::new());
        while let Some(kustomization) = pending.pop() {
            if seen.insert(Rc::as_ptr(&kustomization)) {
                for path in kustomization.resources.iter().chain(&kustomization.components) {
                    if let Some(below) = self.kustomization_at(path) {
                        inner.insert(below.folder.clone());
                        pending.push(below);
                    }
                }
            }
        }
        inner
    }

    /// The kustomization of a resource that is a folder.
    fn kustomization_at(&mut self, path: &str) -> Option<Rc<Kustomization>> {
        let is_file = [".yaml", ".yml", ".json"].iter().any(|ending| path.ends_with(ending));
        if is_file { None } else { self.kustomization_in(path) }
    }
}
