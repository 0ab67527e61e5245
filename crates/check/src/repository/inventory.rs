//! Judges a file's Inventory, and gives its config the files and patches that the Inventory sends.

use kubewright_catalog::Catalog;
use kubewright_config::inventory::{self, Host, Inventory};
use kubewright_config::{Doc, Kind, has_placeholder};
use kubewright_render::paths;
use kubewright_yaml::{Document, Node};
use serde_json::json;

use super::{Member, Tree};
use crate::input::loose::declared_file;
use crate::input::{Unit, text, whole_text};

pub(super) fn attach(member: &mut Member<'_>, tree: &dyn Tree) {
    let (findings, folder) = (&mut member.file.findings, &member.folder);
    let Some(part) = member.file.parts.first_mut() else { return };
    let start = findings.len();
    if let Some(doc) = inventory::read(&part.others, true, findings) {
        findings.extend(inventory::missing_sources(&doc, &|name| tree.look(&paths::absolute(folder, name))));
        if let Some(unit) = part.units.first_mut() {
            unit.context.has_inventory = true;
            let release =
                Catalog::current().release(unit.context.version.as_ref().map_or(Catalog::NEWEST, |it| it.minor()));
            findings.extend(inventory::against_documents(&doc, &unit.read(release).0));
            // The rules judge a control plane.
            doc.hosts.iter().find(|host| host.is_control_plane()).inspect(|host| send(&doc, host, folder, tree, unit));
        }
    }
    part.doubt.temper(findings, start);
}

fn send(doc: &Doc<Inventory>, host: &Host, folder: &str, tree: &dyn Tree, unit: &mut Unit) {
    let files = doc.files.iter().filter(|file| file.is_for(host));
    let mut sent: Vec<_> = files.map(|file| (file.path.clone(), paths::absolute(folder, &file.source))).collect();
    let named = unit.document(Kind::Init).map(|init| text(init, "patches.directory").to_owned());
    let target = named.filter(|named| !named.is_empty()).unwrap_or(paths::PATCHES_DIR.to_owned());
    let count = sent.len();
    for patches in [&doc.patches, &host.patches].into_iter().filter(|name| !name.is_empty() && !has_placeholder(name)) {
        let from = paths::absolute(folder, patches);
        let each = tree.files_below(&from).into_iter();
        sent.extend(each.filter_map(|path| Some((paths::join(&target, paths::strip(&path, &from)?), path.clone()))));
    }
    if sent.len() > count {
        name_patches(doc, &target, unit);
    }
    let declared = sent.iter().filter_map(|(path, source)| Some(declared_file(path, whole_text(&tree.read(source)?))));
    unit.context.files.extend(declared);
}

/// The rules find patches through the node's document, as kubeadm does.
fn name_patches(doc: &Doc<Inventory>, folder: &str, unit: &mut Unit) {
    let span = doc.span("patches");
    if unit.document(Kind::Init).is_none() {
        let Some(cluster) = unit.document(Kind::Cluster) else { return };
        let header = json!({"apiVersion": text(cluster, "apiVersion"), "kind": Kind::Init.name()});
        unit.documents.push(Document { root: Node::from_json(&header, &span), duplicates: Vec::new() });
    }
    let mut roots = unit.documents.iter_mut().map(|document| &mut document.root);
    let unnamed = |root: &&mut Node| text(root, "kind") == Kind::Init.name() && root.at("patches.directory").is_none();
    roots
        .find(unnamed)
        .into_iter()
        .for_each(|init| init.set("patches.directory", Node::from_json(&json!(folder), &span)));
}
