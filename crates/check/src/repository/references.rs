//! Lends each Cluster API config the objects of other files that use it.
//!
//! A reference is followed within its own file or build first. Out of that it is followed only to the one object of
//! that name in the folder or, for a ClusterClass, among all the inputs. So two clusters are never mixed.

use std::collections::{BTreeSet, HashMap};

use kubewright_config::has_placeholder;
use kubewright_yaml::{Document, Node};

use crate::input::{Doubt, Part, cluster_api, text};

/// A part, with where it lies.
pub(super) struct Placed<'a> {
    pub(super) part: &'a mut Part,
    /// Parts of one build have the same.
    pub(super) home: usize,
    pub(super) folder: &'a str,
}

#[derive(Clone, Copy)]
struct Object<'a> {
    document: &'a Document,
    part: usize,
    home: usize,
    folder: &'a str,
}

/// Where a name is looked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope<'a> {
    Home(usize),
    /// With the namespace.
    Folder(&'a str, &'a str),
    Everywhere(&'a str),
}

type Index<'a> = HashMap<(Scope<'a>, &'a str, &'a str), Vec<usize>>;

/// Fills in what each part borrows, and says of each whether it lends.
pub(super) fn lend(parts: &mut [Placed<'_>]) -> Vec<bool> {
    let mut objects = Vec::new();
    for (index, Placed { part, home, folder }) in
        parts.iter().enumerate().filter(|(_, own)| !own.part.doubt.is_fragment)
    {
        let linkable = part.others.iter().filter(|document| cluster_api::is_linkable(&document.root));
        objects.extend(linkable.map(|document| Object { document, part: index, home: *home, folder }));
    }
    let related = related(&objects);
    let (mut loans, mut lends) = (Vec::new(), vec![false; parts.len()]);
    let mut start = 0;
    for own in objects.chunk_by(|a, b| a.part == b.part) {
        let holders = (start..).zip(own).filter(|(_, object)| cluster_api::holds_config(&object.document.root));
        let mut reached: BTreeSet<_> = holders.map(|(index, _)| index).collect();
        let mut pending = Vec::from_iter(reached.iter().copied());
        while let Some(index) = pending.pop() {
            let new = related.get(index).into_iter().flatten().filter(|other| reached.insert(**other));
            // A worker needs its control plane, but not all that the control plane needs.
            pending.extend(
                new.filter(|other| objects.get(**other).is_some_and(|o| !cluster_api::holds_config(&o.document.root))),
            );
        }
        let borrower = own.first().map_or(0, |object| object.part);
        let lenders = reached.into_iter().filter_map(|index| objects.get(index)).filter(|other| other.part != borrower);
        loans.extend(lenders.map(|lender| (borrower, lender.part, lender.document.clone())));
        start += own.len();
    }
    for (borrower, lender, document) in loans {
        let hidden = parts.get(lender).and_then(|lender| lender.part.doubt.hidden);
        if let Some((borrower, lends)) = parts.get_mut(borrower).zip(lends.get_mut(lender)) {
            borrower.part.borrowed.push(document);
            borrower.part.doubt = borrower.part.doubt.and(hidden.map_or(Doubt::NONE, Doubt::unless));
            *lends = true;
        }
    }
    lends
}

/// For each object, those that say how it is used: who refers to it, its Cluster, and a Cluster's control plane.
fn related(objects: &[Object<'_>]) -> Vec<Vec<usize>> {
    let mut index = Index::new();
    for (position, object) in objects.iter().enumerate() {
        let [kind, name, namespace] =
            ["kind", "metadata.name", "metadata.namespace"].map(|key| text(&object.document.root, key));
        for scope in [Scope::Home(object.home), Scope::Folder(object.folder, namespace), Scope::Everywhere(namespace)] {
            index.entry((scope, kind, name)).or_default().push(position);
        }
    }
    // Each is the referrer, the object that it names, and that object's kind.
    let (mut near, mut far) = (Vec::new(), Vec::new());
    for (position, object) in objects.iter().enumerate() {
        let root = &object.document.root;
        let own_cluster = Some(("Cluster", text(root, "spec.clusterName"))).filter(|(_, name)| !name.is_empty());
        for (kind, name) in cluster_api::references(root).into_iter().chain(own_cluster) {
            match index.get(&(Scope::Home(object.home), kind, name)) {
                Some(found) => {
                    let is_beside = |other: &&usize| {
                        objects.get(**other).is_some_and(|o| may_share_namespace(root, &o.document.root))
                    };
                    near.extend(
                        found
                            .iter()
                            .filter(|other| kind == "ClusterClass" || is_beside(other))
                            .map(|other| (position, *other, kind)),
                    );
                }
                None => far.extend(only_one(&index, object, kind, name).map(|other| ((position, other, kind), name))),
            }
        }
    }
    // Variants of one template repeat their names, and a control plane has one Cluster.
    let used_at_home: BTreeSet<_> = near.iter().map(|(_, named, _)| *named).collect();
    far.retain(|((_, named, kind), name)| {
        !used_at_home.contains(named) || *kind != "KubeadmControlPlane" && !has_placeholder(name)
    });
    let mut related = vec![Vec::new(); objects.len()];
    let mut link = |from: usize, to| related.get_mut(from).into_iter().for_each(|links: &mut Vec<_>| links.push(to));
    for (referrer, named, kind) in near.into_iter().chain(far.into_iter().map(|(link, _)| link)) {
        if kind != "Cluster" {
            link(named, referrer);
        }
        if matches!(kind, "Cluster" | "KubeadmControlPlane") {
            link(referrer, named);
        }
    }
    related
}

fn may_share_namespace(one: &Node, other: &Node) -> bool {
    let [one, other] = [one, other].map(|object| text(object, "metadata.namespace"));
    one.is_empty() || other.is_empty() || one == other
}

fn only_one<'a>(index: &Index<'a>, referrer: &Object<'a>, kind: &'a str, name: &'a str) -> Option<usize> {
    let root = &referrer.document.root;
    let of_class =
        Some(text(root, "spec.topology.classRef.namespace")).filter(|own| kind == "ClusterClass" && !own.is_empty());
    let namespaces = [of_class.unwrap_or_else(|| text(root, "metadata.namespace")), ""];
    let is_shared = kind == "ClusterClass" && !has_placeholder(name);
    let far = namespaces.into_iter().filter(|_| is_shared).map(Scope::Everywhere);
    let mut scopes = namespaces.into_iter().map(|namespace| Scope::Folder(referrer.folder, namespace)).chain(far);
    match scopes.find_map(|scope| index.get(&(scope, kind, name)))?.as_slice() {
        [only] => Some(*only),
        _ => None,
    }
}
