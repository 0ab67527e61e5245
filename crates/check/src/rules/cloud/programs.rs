//! Whether a static Pod can run a program.

use kubewright_catalog::Component;
use kubewright_render::{Entry, PodView, Sight, paths, resolve};

use super::image_missing::has_exact_version;
use crate::Subject;
use crate::rules::STOCK_REPOSITORIES;

/// The `PATH` of Kubernetes' own images.
const STOCK_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Why a program cannot be counted on. Each text is a clause that follows the program's name.
pub(super) enum Lack {
    Certain(String),
    Possible(String),
}

/// `None` if the image or one of the Pod's volumes has `program`: a name on `PATH`, or a path.
pub(super) fn lack(subject: &Subject<'_>, component: Component, program: &str) -> Option<Lack> {
    let Some(view) = subject.view_of(component) else {
        return Some(Lack::Possible(format!("the stock {component} image lacks")));
    };
    let folders = view.path_variable.as_deref().unwrap_or(STOCK_PATH).split(':');
    let sights = folders.map(|folder| view.look(subject.disk(), &paths::absolute(folder, program)));
    let mounted = sights.filter(|sight| matches!(sight, Sight::Mounted { .. }));
    let entries: Vec<_> =
        mounted.map(|sight| sight.host_path().map_or(Entry::Unknown, |path| resolve(subject.disk(), path).1)).collect();
    if entries.contains(&Entry::File) {
        return None;
    }
    match in_image(subject, component, view, program)? {
        Lack::Certain(why) if entries.contains(&Entry::Unknown) => {
            Some(Lack::Possible(format!("{why}, and a volume may not supply (--root looks)")))
        }
        lack => Some(lack),
    }
}

fn in_image(subject: &Subject<'_>, component: Component, view: &PodView, program: &str) -> Option<Lack> {
    let (image, renderer) = (&view.image, subject.renderer());
    let is_default = *image == renderer.image(component);
    let is_named = !subject.is_unknown(image) && (!is_default || has_exact_version(subject));
    let images = subject.surroundings.images.filter(|_| is_named);
    Some(match images.map(|images| images.has_program(image, program, view.path_variable.as_deref())) {
        Some(Ok(true)) => return None,
        Some(Ok(false)) => Lack::Certain(format!("the image {image} lacks")),
        _ if is_default && STOCK_REPOSITORIES.contains(&renderer.cluster.image_repository.as_str()) => {
            Lack::Certain(format!("the stock {component} image lacks"))
        }
        Some(Err(fault)) if fault.is_certain => Lack::Possible(format!("was not found, as {image} {}", fault.cause)),
        Some(Err(fault)) => Lack::Possible(format!("could not be looked for in {image}: {}", fault.cause)),
        None => Lack::Possible(format!("the stock image lacks, and {image} may too (--images looks)")),
    })
}

/// How to give a component an image of one's own, for which kubeadm has no field.
pub(super) fn patch_advice(component: Component, program: &str) -> String {
    let patch = format!(r#"{{"spec": {{"containers": [{{"name": "{component}", "image": "YOUR-IMAGE"}}]}}}}"#);
    format!(
        "build an image that holds `{program}`, and select it by a file {component}.yaml in patches.directory: {patch}"
    )
}
