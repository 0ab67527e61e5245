//! Checks files together, as a repository keeps them.
//!
//! Each file is parsed by itself. Then kustomizations are built, and each cluster is lent what other files hold of
//! it. After that every file and every built object is judged by itself again.

mod beside;
mod inventory;
mod job;
mod kustomize;
mod neighbours;
mod references;
mod report;

use std::collections::HashSet;
use std::sync::Arc;

use kubewright_catalog::Version;
use kubewright_config::inventory::Found;
use kubewright_finding::{Finding, Source};
use kubewright_render::{Entry, paths};
use rayon::prelude::*;

use self::job::Job;
use self::references::Placed;
pub use self::report::{PassedOver, Report};
use crate::Options;
use crate::input::{Doubt, File, Part, cluster_api, marks};

/// A file to check.
#[derive(Debug, Clone)]
pub struct Input {
    pub source: Arc<Source>,
    /// The user asked for this very file, so its faults as YAML are reported whatever it is.
    pub is_named: bool,
    /// The rest of its folder is among the inputs too.
    pub is_in_folder: bool,
    /// The version for a cluster that gives none.
    pub version: Option<Version>,
}

impl Input {
    /// A file that the user named.
    pub fn named(source: Arc<Source>) -> Self {
        Self { source, is_named: true, is_in_folder: false, version: None }
    }
}

/// The repository around the inputs. By default nothing is known of it.
pub trait Tree: Sync {
    /// The clean, absolute path of the source of this name.
    fn locate(&self, name: &str) -> String {
        paths::join("/", name)
    }

    /// The file at such a path. It is asked only for kustomizations, and for what they or an Inventory name.
    fn read(&self, _path: &str) -> Option<Arc<Source>> {
        None
    }

    /// What is at such a path.
    fn look(&self, _path: &str) -> Found {
        Found::Unknown
    }

    /// The paths of the files in such a folder, and below it.
    fn files_below(&self, _folder: &str) -> Vec<String> {
        Vec::new()
    }

    /// Whether the project wants neither to see nor to repair `finding`.
    fn ignores(&self, _finding: &Finding) -> bool {
        false
    }
}

/// No repository at all.
pub(crate) struct Alone;

impl Tree for Alone {}

/// Everything that stock kubeadm or Cluster API would ignore, overwrite or fail on in `source`, in its order.
pub fn check(source: &Arc<Source>, options: &Options<'_>) -> Vec<Finding> {
    check_in_turn(&[Input::named(Arc::clone(source))], &Alone, options).findings
}

/// Like [`check_files`], on this thread alone.
pub fn check_in_turn(inputs: &[Input], tree: &dyn Tree, options: &Options<'_>) -> Report {
    let mut members: Vec<_> = inputs.iter().map(|input| Member::new(input, tree)).collect();
    let outcomes = plan(&mut members, tree, options).into_iter().map(|job| job.run(options)).collect();
    Report::new(members, outcomes, tree, options)
}

/// Checks `inputs` together, on every core. Each thread asks for its own `options`.
pub fn check_files<'a>(inputs: &[Input], tree: &dyn Tree, options: impl Fn() -> Options<'a> + Sync) -> Report {
    // Starting threads would cost one file more than checking it does.
    if inputs.len() <= 1 {
        return check_in_turn(inputs, tree, &options());
    }
    let mut members: Vec<_> = inputs.par_iter().map(|input| Member::new(input, tree)).collect();
    let outcomes = plan(&mut members, tree, &options()).into_par_iter().map(|job| job.run(&options())).collect();
    Report::new(members, outcomes, tree, &options())
}

/// An input, parsed.
struct Member<'a> {
    input: &'a Input,
    file: File,
    path: String,
    folder: String,
    is_kustomize_patch: bool,
}

impl<'a> Member<'a> {
    fn new(input: &'a Input, tree: &dyn Tree) -> Self {
        let path = tree.locate(input.source.name());
        Self { input, file: File::read(&input.source), folder: paths::parent(&path), path, is_kustomize_patch: false }
    }

    /// kustomize takes only objects that have a name.
    fn may_be_kustomized(&self) -> bool {
        let mut documents =
            self.file.parts.iter().take(1).flat_map(|part| &part.units).flat_map(|unit| &unit.documents);
        documents.all(|document| document.root.get("metadata").is_some())
    }
}

/// The folder of `path`, and each one above.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').filter_map(|(at, _)| path.get(..at.max(1)))
}

fn plan(members: &mut [Member<'_>], tree: &dyn Tree, options: &Options<'_>) -> Vec<Job> {
    let builds = kustomize::build(members, tree);
    let built_files: HashSet<_> = builds.paths().collect();
    for member in members.iter_mut() {
        member.file.is_examined |= built_files.contains(member.path.as_str());
        member.is_kustomize_patch = builds.patches.contains(&member.path);
        if let Some(own) = member.file.parts.first_mut().filter(|_| builds.taken.contains(&member.path)) {
            own.others.retain(|document| !cluster_api::is_linkable(&document.root));
        }
        if member.is_kustomize_patch || marks::is_kustomization(paths::file_name(&member.path)) {
            member.file.other_documents = 0;
        }
        if member.is_kustomize_patch {
            member.file.loose.clear();
            member.file.parts.iter_mut().for_each(|part| part.doubt = part.doubt.and(Doubt::FRAGMENT));
        }
    }
    neighbours::join(members, options.command);
    members.iter_mut().for_each(|member| inventory::attach(member, tree));
    beside::attach(members, options.surroundings.disk.entry("/") != Entry::Unknown);

    let as_part = |object: &kustomize::Object| Part {
        others: vec![object.document.clone()],
        doubt: object.doubt,
        ..Part::default()
    };
    let mut built: Vec<_> = builds.objects.iter().map(as_part).collect();
    let (count, mut owners, mut placed) = (members.len(), Vec::new(), Vec::new());
    for (home, Member { file, folder, .. }) in members.iter_mut().enumerate() {
        if let Some(part) = file.parts.first_mut() {
            owners.push(home);
            placed.push(Placed { part, home, folder });
        }
    }
    let of_builds = built.iter_mut().zip(&builds.objects);
    placed.extend(of_builds.map(|(part, object)| Placed { part, home: count + object.scope, folder: &object.folder }));
    let lends = references::lend(&mut placed);
    for (owner, _) in owners.into_iter().zip(lends).filter(|(_, lends)| *lends) {
        members.get_mut(owner).into_iter().for_each(|member| member.file.is_examined = true);
    }

    let versions: std::collections::HashMap<_, _> = members
        .iter()
        .filter_map(|member| Some((member.input.source.name(), member.input.version.as_ref()?)))
        .collect();
    let mut jobs = vec![Job { findings: builds.refusals, ..Job::default() }];
    for (part, object) in built.into_iter().zip(&builds.objects) {
        if object.is_asked_for && cluster_api::holds_config(&object.document.root) {
            let version =
                object.places.iter().rev().find_map(|place| versions.get(place.file())).map(|own| (*own).clone());
            jobs.push(Job { parts: vec![part], version, built_from: object.places.clone(), ..Job::default() });
        }
    }
    for Member { file, input, .. } in
        members.iter_mut().filter(|member| member.input.is_named || !member.file.is_foreign())
    {
        let (parts, loose) = (std::mem::take(&mut file.parts), std::mem::take(&mut file.loose));
        jobs.push(Job { parts, loose, version: input.version.clone(), ..Job::default() });
    }
    jobs
}
