//! `cargo xtask package`: the release archive and the Debian package, which hold the same files.

use std::env::consts::ARCH;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use kubewright_lab::{Output, require_program};

use crate::workspace::{self, Binary, step};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Each shell, and where under a prefix it looks for completions.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/kubewright"),
    ("zsh", "share/zsh/site-functions/_kubewright"),
    ("fish", "share/fish/vendor_completions.d/kubewright.fish"),
];

/// Files and folders of the checkout, and where they go under the prefix.
const COPIED: [(&str, &str); 8] = [
    ("CHANGELOG.md", "share/doc/kubewright"),
    ("CONTRIBUTING.md", "share/doc/kubewright"),
    ("LICENSE", "share/doc/kubewright"),
    ("README.md", "share/doc/kubewright"),
    ("SECURITY.md", "share/doc/kubewright"),
    ("docs", "share/doc/kubewright"),
    ("examples", "share/doc/kubewright"),
    ("packaging/10-kubeadm.conf", "share/kubewright"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Where to put the packages [default: target/package]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    binary: Binary,
}

pub fn run(args: &Args) -> Result<()> {
    require_program("dpkg-deb", "dpkg")?;
    let binary = args.binary.release()?;
    let out = args.out.clone().map_or_else(|| Ok(workspace::target()?.join("package")), anyhow::Ok)?;
    fs::create_dir_all(&out)?;
    let (out, scratch) = (out.canonicalize()?, tempfile::tempdir()?);
    let name = format!("kubewright-{VERSION}-{ARCH}-linux");
    let prefix = scratch.path().join(&name);
    step("gathering the program, its completions and its manual pages");
    gather(&binary, &prefix)?;

    let archive = out.join(format!("{name}.tar.gz"));
    let tar = ["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner", &name, "--file"];
    workspace::run(Command::new("tar").current_dir(scratch.path()).args(tar).arg(&archive))?;
    let deb = build_deb(&prefix, scratch.path(), &out)?;

    let names = [&archive, &deb].map(|path| path.file_name().unwrap_or_default());
    fs::write(out.join("SHA256SUMS"), stdout(Command::new("sha256sum").current_dir(&out).args(names))?)?;
    println!("{}\n{}", archive.display(), deb.display());
    Ok(())
}

/// Lays the files out as they stand under `/usr` or `/usr/local`.
fn gather(binary: &Path, prefix: &Path) -> Result<()> {
    let program = place(prefix, "bin/kubewright")?;
    fs::copy(binary, &program)?;
    fs::set_permissions(&program, Permissions::from_mode(0o755))?;
    // Off the PATH, so that it hides no real kubeadm until somebody asks for that.
    symlink("../../bin/kubewright", place(prefix, "lib/kubewright/kubeadm")?)?;
    for (shell, path) in COMPLETIONS {
        fs::write(place(prefix, path)?, stdout(Command::new(&program).args(["completion", shell]))?)?;
    }
    let pages = prefix.join("share/man/man1");
    workspace::run(Command::new(&program).arg("manual").arg(&pages))?;
    workspace::run(Command::new("gzip").args(["--best", "--no-name", "--recursive"]).arg(&pages))?;
    let root = workspace::root()?;
    for (source, folder) in COPIED {
        fs::create_dir_all(prefix.join(folder))?;
        workspace::run(Command::new("cp").arg("--recursive").arg(root.join(source)).arg(prefix.join(folder)))?;
    }
    open_to_all(prefix)
}

/// Moves `prefix` into a package, and gives that package's path.
fn build_deb(prefix: &Path, scratch: &Path, out: &Path) -> Result<PathBuf> {
    let root = scratch.join("debian/kubewright");
    fs::rename(prefix, place(&root, "usr")?)?;
    // Debian's zsh looks in site-functions only under /usr/local.
    fs::rename(root.join("usr/share/zsh/site-functions"), root.join("usr/share/zsh/vendor-completions"))?;
    let architecture = stdout(Command::new("dpkg").arg("--print-architecture"))?.trim().to_owned();
    let size = stdout(Command::new("du").args(["-sk", "--apparent-size"]).arg(&root))?;
    let control_path = place(&root, "DEBIAN/control")?;
    let control = include_str!("../../../packaging/control")
        .replace("@VERSION@", VERSION)
        .replace("@ARCHITECTURE@", &architecture)
        .replace("@SIZE@", size.split('\t').next().unwrap_or_default());
    fs::write(control_path, control)?;
    open_to_all(&root)?;
    let deb = out.join(format!("kubewright_{VERSION}_{architecture}.deb"));
    // Every dpkg that is still in use reads gzip; not every one reads zstd.
    stdout(Command::new("dpkg-deb").args(["--root-owner-group", "-Zgzip", "-z6", "--build"]).arg(&root).arg(&deb))?;
    Ok(deb)
}

/// `path` under `folder`, with the folders above it made.
fn place(folder: &Path, path: &str) -> Result<PathBuf> {
    let path = folder.join(path);
    fs::create_dir_all(path.parent().context("a file of the package has no folder")?)?;
    Ok(path)
}

/// Undoes the builder's umask.
fn open_to_all(folder: &Path) -> Result<()> {
    workspace::run(Command::new("chmod").args(["--recursive", "u=rwX,go=rX"]).arg(folder))
}

fn stdout(command: &mut Command) -> Result<String> {
    let label = command.get_program().to_string_lossy().into_owned();
    Output::capture(command, &label, b"")?.ok()
}
