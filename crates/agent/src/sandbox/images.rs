//! Where the node has an image's files mounted. Only the CRI and `/proc` are asked, so any runtime will do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use kubewright_host::cri::{Runtime, State};
use kubewright_host::process::Process;
use kubewright_host::{disk, poll};
use kubewright_model::node::static_pod_name;
use kubewright_model::parallel::at_once;
use kubewright_model::sandbox::{Program, Source, Volume};
use kubewright_model::settings::split_image;
use kubewright_model::{Context, Error, Result};
use kubewright_render::{Entry, POD_COMPONENTS, resolve};

use super::COMMAND;
use crate::disk::Root;
use crate::local;

const HOLDER: &str = "kubewright-images";
const LOGS: &str = "/run/kubewright-images";
/// For a copy of a program that is not installed. A copy that was cut short goes with the folder.
const SPOOL: &str = "/var/lib/kubewright/holder";
/// The kubelet looks for Pods that it does not know every two seconds, and stops them.
const ATTEMPTS: usize = 8;
pub(super) const PATH: [&str; 6] = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/// The images that have been mounted for a sandbox.
#[derive(Default)]
pub struct Images {
    holder: Option<(Runtime, String)>,
}

impl Images {
    /// Fills in each program's root.
    pub(super) fn mount(&mut self, programs: &mut [Program]) -> Result<()> {
        let wanted: BTreeSet<_> = programs.iter().map(|it| it.image.clone()).filter(|it| !it.is_empty()).collect();
        let roots = if wanted.is_empty() { BTreeMap::new() } else { self.roots(&local::runtime()?, wanted)? };
        for program in programs {
            program.root = roots.get(&program.image).map_or("/", String::as_str).to_owned();
            if program.words.first().is_some_and(|name| name == "etcdutl") {
                choose_etcd_tool(program)?;
            }
        }
        Ok(())
    }

    fn roots(&mut self, runtime: &Runtime, mut wanted: BTreeSet<String>) -> Result<BTreeMap<String, String>> {
        let mut roots = BTreeMap::new();
        for image in wanted.clone() {
            roots.extend(in_use(runtime, &image).and_then(|root| Some((wanted.take(&image)?, root))));
        }
        let (wanted, mut outcome) = (Vec::from_iter(wanted), Ok(Vec::new()));
        for _ in (0..ATTEMPTS).take_while(|_| !wanted.is_empty() && !poll::interrupted()) {
            outcome = self.hold(runtime, &wanted);
            if outcome.is_ok() {
                break;
            }
        }
        disk::remove_tree(SPOOL)?;
        roots.extend(wanted.into_iter().zip(outcome?));
        Ok(roots)
    }

    fn hold(&mut self, runtime: &Runtime, images: &[String]) -> Result<Vec<String>> {
        self.release();
        let program = crate::program::lasting(&format!("{SPOOL}/kubewright"))?;
        let doing = "cannot have the runtime mount the images";
        disk::create_folder(LOGS, 0o700)?;
        let holder =
            runtime.start_holder(HOLDER, &jiff::Timestamp::now().as_microsecond().to_string(), LOGS).context(doing)?;
        self.holder = Some((runtime.clone(), holder.id.clone()));
        let roots = at_once(&Vec::from_iter(images.iter().enumerate()), |(index, image)| {
            let id =
                runtime.hold(&holder, &format!("image-{index}"), image, &program, &[COMMAND, "hold"]).context(doing)?;
            root_of(&id).context(format!("{doing}: the files of {image} are not to be seen from the node"))
        });
        roots.into_iter().collect()
    }

    /// Its files stay for as long as a sandbox has them mounted.
    pub(super) fn stop(&self) {
        self.holder.iter().for_each(|(runtime, id)| drop(runtime.stop_sandbox(id)));
    }

    pub(super) fn release(&mut self) {
        if let Some((runtime, id)) = self.holder.take() {
            poll::uninterrupted(|| remove(&runtime, &id));
        }
    }

    /// Some image of etcd's that the node has, of this minor release if there is a choice.
    pub fn any_etcd(release: Option<&str>) -> Option<String> {
        let mut tags = local::runtime().ok()?.image_tags().ok()?;
        tags.retain(|tag| split_image(tag).0.ends_with("/etcd"));
        let minor = release.and_then(|it| it.rsplit_once('.')).map_or("", |(minor, _)| minor);
        tags.into_iter().max_by_key(|tag| (split_image(tag).1.trim_start_matches('v').starts_with(minor), tag.clone()))
    }
}

impl Drop for Images {
    fn drop(&mut self) {
        self.release();
    }
}

/// Removes what a sandbox that was killed while it mounted images has left. A kubelet would, within a minute.
pub fn sweep() {
    if !disk::exists(super::LOCK) && !disk::exists(SPOOL) {
        return;
    }
    let (Ok(Some(_turn)), Ok(runtime)) = (disk::Lock::try_take(super::LOCK), local::runtime()) else { return };
    runtime.sandboxes().iter().flatten().filter(|it| it.namespace == HOLDER).for_each(|it| remove(&runtime, &it.id));
    drop(disk::remove_tree(SPOOL));
}

fn remove(runtime: &Runtime, id: &str) {
    drop(runtime.stop_sandbox(id).and_then(|()| runtime.remove_sandbox(id)));
}

/// The root of a static Pod's container that runs this very image.
fn in_use(runtime: &Runtime, image: &str) -> Option<String> {
    let (name, id) = (local::name().ok()?, runtime.image_id(image).ok()??);
    let of =
        |component| runtime.containers(&[(kubewright_host::cri::POD_NAME, &static_pod_name(component, &name))]).ok();
    let mut running = POD_COMPONENTS.into_iter().filter_map(of).flatten().filter(|it| it.state == State::Running);
    let is_same = |reference: &str| runtime.image_id(reference).is_ok_and(|own| own.as_ref() == Some(&id));
    root_of(&running.find(|container| is_same(&container.image))?.id)
}

fn root_of(container: &str) -> Option<String> {
    Process::of_container(container)?.root()?.into_os_string().into_string().ok()
}

/// Kubernetes' image of etcd 3.5 has only `etcdctl`, which can unpack a snapshot until 3.6.
fn choose_etcd_tool(program: &mut Program) -> Result<()> {
    let has = |name: &str| {
        PATH.iter().any(|folder| resolve(&Root::new(&program.root), &format!("{folder}/{name}")).1 == Entry::File)
    };
    let release = split_image(&program.image).1.parse::<kubewright_catalog::Version>();
    let own = if has("etcdutl") {
        "etcdutl".to_owned()
    } else if has("etcdctl") && !release.is_ok_and(|it| (it.major, it.minor) >= (3, 6)) {
        "etcdctl".to_owned()
    } else {
        let lack = format!("{} has no program that unpacks a snapshot", program.image);
        let found = kubewright_host::system::find_program("etcdutl").and_then(|path| path.canonicalize().ok());
        let found =
            found.ok_or_else(|| Error::new(format!("{lack}; install the etcdutl of its release on this node")))?;
        program.root = "/".to_owned();
        program.volumes.push(Volume::new("/etcdutl", Source::Real(Path::display(&found).to_string())));
        "/etcdutl".to_owned()
    };
    program.words.splice(..1, [own]);
    Ok(())
}
