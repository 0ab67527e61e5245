//! The two questions that are asked about an image, each answered once.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use crate::archive::Archive;
use crate::manifest::{self, Image, Store};
use crate::memo::Memo;
use crate::reference::Reference;
use crate::registry::Registries;
use crate::{Access, Error, Platform, Tree, limits};

/// Answers questions about one platform's images. Threads may share it.
pub struct Inspector {
    store: Box<dyn Store>,
    platform: Platform,
    images: Memo<Result<Image, Error>>,
    trees: Memo<Result<Arc<Tree>, Error>>,
}

impl Inspector {
    /// Looks in a docker or OCI archive, which may be compressed with gzip or zstd.
    pub fn of_archive(path: &Path, platform: Platform) -> Result<Self, Error> {
        Ok(Self::new(Box::new(Archive::open(path)?), platform))
    }

    /// Asks the registry that each image's name gives. Nothing is sent until a question is asked.
    pub fn of_registries(access: Access, platform: Platform) -> Result<Self, Error> {
        Ok(Self::new(Box::new(Registries::new(access)?), platform))
    }

    fn new(store: Box<dyn Store>, platform: Platform) -> Self {
        Self { store, platform, images: Memo::default(), trees: Memo::default() }
    }

    /// The platform whose images are looked at.
    pub fn platform(&self) -> &Platform {
        &self.platform
    }

    /// Confirms that the image exists for the platform. It reads no layer.
    pub fn confirm(&self, image: &str) -> Result<(), Error> {
        self.image(image).map(drop)
    }

    /// Whether a process in the image could run `program`: a name to find on `PATH`, or a path.
    ///
    /// `path_variable` is the Pod's own `PATH`, which replaces the image's.
    pub fn has_program(&self, name: &str, program: &str, path_variable: Option<&str>) -> Result<bool, Error> {
        let image = self.image(name)?;
        let tree = self.trees.get(name, || {
            let (name, mut tree) = (name.parse()?, Tree::default());
            for layer in &image.layers {
                let mut blob = self.store.blob(&name, layer)?;
                tree.apply(&mut blob)?;
                // The tar file ends before its stream does, and only the stream's end shows a wrong digest.
                let rest = io::copy(&mut blob.take(limits::LAYER_BYTES), &mut io::sink());
                rest.map_err(|error| Error::unreadable("a layer", &error))?;
            }
            Ok(Arc::new(tree))
        })?;
        if program.contains('/') {
            let base = if program.starts_with('/') { "" } else { &image.working_dir };
            return Ok(tree.is_program(&format!("{base}/{program}")));
        }
        // Go refuses a program that it finds through a relative folder.
        let mut folders = path_variable.unwrap_or(&image.path).split(':').filter(|folder| folder.starts_with('/'));
        Ok(folders.any(|folder| tree.is_program(&format!("{folder}/{program}"))))
    }

    fn image(&self, name: &str) -> Result<Image, Error> {
        self.images.get(name, || manifest::resolve(&*self.store, &name.parse::<Reference>()?, &self.platform))
    }
}
