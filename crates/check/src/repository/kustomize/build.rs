//! Gathers a kustomization's objects and changes them, in kustomize's order.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use kubewright_yaml::{Document, Node, Path, Value};

use super::kustomization::{Kustomization, PatchText};
use super::select::{self, Match};
use super::{Builder, Object, patch};
use crate::input::{Doubt, cluster_api, items, text};
use crate::rules::dropped::past_limit;

/// Bases that share bases multiply, so one build takes in at most this many folders and objects.
const MOST_STEPS: usize = 20_000;
const DEEPEST: usize = 32;

impl Builder<'_> {
    pub(super) fn build_outermost(&mut self, outermost: &Rc<Kustomization>) {
        let mut objects = Vec::new();
        self.steps = MOST_STEPS;
        self.build(outermost, &mut objects, &mut Vec::new());
        if self.steps == 0 {
            let place = outermost.root.closest("resources").1.unwrap_or(&outermost.root.span);
            return self.builds.refusals.push(past_limit::build(place.clone(), MOST_STEPS));
        }
        self.scopes += 1;
        for object in &mut objects {
            object.scope = if object.scope == 0 { self.scopes } else { object.scope };
            object.folder.clone_from(&outermost.folder);
            object.is_asked_for = object.paths.iter().any(|path| self.inputs.contains_key(path.as_str()));
        }
        self.builds.objects.append(&mut objects);
    }

    /// `objects` is empty, unless `own` is a component. `above` is the folders on the way to it.
    fn build(&mut self, own: &Kustomization, objects: &mut Vec<Object>, above: &mut Vec<String>) {
        if self.steps == 0 || above.len() > DEEPEST || above.contains(&own.path) {
            return;
        }
        self.steps -= 1;
        above.push(own.path.clone());
        let mut present: HashSet<_> = objects.iter().map(identity).collect();
        for path in &own.resources {
            let mut added = Vec::new();
            match self.kustomization_at(path) {
                Some(base) => self.build(&base, &mut added, above),
                None => added.extend(self.objects_of(path)),
            }
            self.keep_apart(&mut added, &mut present);
            objects.append(&mut added);
        }
        for path in &own.components {
            if let Some(component) = self.kustomization_at(path) {
                self.build(&component, objects, above);
            }
        }
        above.pop();
        self.patch(own, "patchesStrategicMerge", objects);
        self.patch(own, "patches", objects);
        objects.iter_mut().for_each(|object| relabel(object, &own.root));
        self.patch(own, "patchesJson6902", objects);
        for object in objects {
            forget_replaced(object, &own.root);
            if ["transformers", "openapi"].iter().any(|key| own.root.get(key).is_some()) {
                object.doubt = object.doubt.and(Doubt::unless("a kustomize transformer")).and(Doubt::ASSEMBLED);
            }
            object.paths.push(own.path.clone());
        }
    }

    fn documents_of(&mut self, path: &str) -> Rc<[Document]> {
        if let Some(known) = self.documents.get(path) {
            return Rc::clone(known);
        }
        // Most resources are workloads, which need not be parsed.
        let may_matter = |text: &str| {
            ["cluster.x-k8s.io", "Kubeadm", "kubeadmConfigSpec", "/spec"].iter().any(|mark| text.contains(mark))
        };
        let source = self.read(path).filter(|source| may_matter(source.text()));
        let documents =
            source.map(|source| kubewright_yaml::parse_template(&source).parsed.documents).unwrap_or_default();
        let documents = documents.into_iter().flat_map(crate::input::unpack_list);
        let documents: Rc<[_]> =
            documents.filter(|document| text(&document.root, "kind") != "CustomResourceDefinition").collect();
        self.documents.insert(path.to_owned(), Rc::clone(&documents));
        documents
    }

    fn objects_of(&mut self, path: &str) -> Vec<Object> {
        let documents = self.documents_of(path);
        let linkable = documents.iter().filter(|document| cluster_api::is_linkable(&document.root));
        let objects: Vec<_> = linkable.map(|document| Object::new(document.clone(), path, Doubt::NONE)).collect();
        self.steps = self.steps.saturating_sub(objects.len());
        self.builds.taken.insert(path.to_owned());
        objects
    }

    /// Objects that repeat the names of earlier ones get their own names later, by a prefix or a replacement. They
    /// are another cluster.
    fn keep_apart(&mut self, added: &mut [Object], present: &mut HashSet<[String; 3]>) {
        let identities: Vec<_> = added.iter().filter(|object| object.scope == 0).map(identity).collect();
        if identities.iter().any(|identity| present.contains(identity)) {
            let mut scopes = HashMap::new();
            for object in added {
                object.scope = *scopes.entry(object.scope).or_insert_with(|| {
                    self.scopes += 1;
                    self.scopes
                });
            }
        } else {
            present.extend(identities);
        }
    }

    fn patch(&mut self, own: &Kustomization, key: &str, objects: &mut Vec<Object>) {
        for (written, target) in own.patches(key) {
            let (path, patches) = match written {
                PatchText::Inline(string) => {
                    (own.path.clone(), kubewright_yaml::parse_embedded_template(string).parsed.documents.into())
                }
                PatchText::File(path) => {
                    self.builds.taken.insert(path.clone());
                    self.builds.patches.insert(path.clone());
                    let documents = self.documents_of(&path);
                    (path, documents)
                }
            };
            patches.iter().for_each(|patch| apply(patch, target, &path, objects));
        }
    }
}

impl Object {
    fn new(document: Document, path: &str, doubt: Doubt) -> Self {
        let own = |key| vec![text(&document.root, key).to_owned()];
        Self {
            doubt,
            scope: 0,
            folder: String::new(),
            places: vec![document.root.span.clone()],
            paths: vec![path.to_owned()],
            is_asked_for: false,
            names: own("metadata.name"),
            namespaces: own("metadata.namespace"),
            document,
        }
    }
}

fn identity(object: &Object) -> [String; 3] {
    ["kind", "metadata.name", "metadata.namespace"].map(|path| text(&object.document.root, path).to_owned())
}

fn apply(patch: &Document, target: Option<&Node>, path: &str, objects: &mut Vec<Object>) {
    let mut is_used = false;
    objects.retain_mut(|object| {
        match target.map_or_else(|| select::by_header(&patch.root, object), |target| select::by_target(target, object))
        {
            Match::No => return true,
            Match::Unknown => {
                object.doubt = object.doubt.and(Doubt::FRAGMENT);
                return true;
            }
            Match::Yes => is_used = true,
        }
        patch::apply(&mut object.document.root, &patch.root);
        object.document.duplicates.extend_from_slice(&patch.duplicates);
        object.doubt = object.doubt.and(Doubt::ASSEMBLED);
        object.places.push(patch.root.span.clone());
        object.paths.push(path.to_owned());
        object.names.push(text(&object.document.root, "metadata.name").to_owned());
        !patch::deletes(&patch.root)
    });
    if !is_used && !patch::deletes(&patch.root) {
        let alone = patch::alone(patch, target).filter(|alone| cluster_api::holds_config(&alone.root));
        objects.extend(alone.map(|alone| Object::new(alone, path, Doubt::FRAGMENT)));
    }
}

/// Sets the namespace, labels and annotations. A new name is only noted, since the references follow it.
fn relabel(object: &mut Object, kustomization: &Node) {
    let root = &mut object.document.root;
    if let Some(namespace) = kustomization.get("namespace").or(kustomization.get("targetNamespace")) {
        object.namespaces.extend(namespace.as_str().map(str::to_owned));
        root.set("metadata.namespace", namespace.clone());
    }
    let name = object.names.last().map_or("", String::as_str);
    object.names.push(format!("{}{name}{}", text(kustomization, "namePrefix"), text(kustomization, "nameSuffix")));
    let labels = items(kustomization, "labels")
        .iter()
        .map(|labels| labels.get("pairs"))
        .chain([kustomization.get("commonLabels")]);
    for (field, pairs) in
        labels.map(|pairs| ("labels", pairs)).chain([("annotations", kustomization.get("commonAnnotations"))])
    {
        for entry in pairs.map(Node::entries).unwrap_or_default() {
            root.set(Path::from("metadata").key(field).key(&entry.key), entry.value.clone());
        }
    }
}

/// Makes unknown what `replacements` overwrite. Names stay, as all that refer to one are replaced alike.
fn forget_replaced(object: &mut Object, kustomization: &Node) {
    for replacement in items(kustomization, "replacements") {
        if replacement.get("path").is_some() {
            object.doubt = object.doubt.and(Doubt::unless("a kustomize replacement"));
        }
        for target in items(replacement, "targets") {
            if target.get("select").is_none_or(|select| select::by_target(select, object) == Match::No) {
                continue;
            }
            for written in items(target, "fieldPaths") {
                let field = written.as_str().unwrap_or_default();
                let is_name =
                    field.starts_with("metadata.") || field.ends_with("Ref.name") || field.ends_with("clusterName");
                if !is_name {
                    patch::forget(
                        &mut object.document.root,
                        field,
                        &Node { value: Value::String("${REPLACED}".to_owned()), span: written.span.clone() },
                    );
                    object.doubt = object.doubt.and(Doubt::ASSEMBLED);
                }
            }
        }
    }
}
