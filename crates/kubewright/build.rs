//! Gives the program a digest of its sources, by which `--all-nodes` knows the same build for another processor,
//! and a resolver that works in a static program.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// This crate is no part of the program.
const OTHER: &str = "pv-labeler";

fn main() -> io::Result<()> {
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|library| library == "gnu") {
        cc::Build::new().file("src/resolver.c").link_lib_modifier("+whole-archive").compile("resolver");
    }
    let mut inputs = vec![PathBuf::from("../../Cargo.lock")];
    for member in sorted(Path::new(".."))?.iter().filter(|member| !member.ends_with(OTHER)) {
        inputs.extend(["src", "data"].map(|folder| member.join(folder)).into_iter().filter(|folder| folder.is_dir()));
    }
    // FNV-1a: it tells builds apart, is the same on every toolchain, and guards against nobody.
    let mut digest: u64 = 0xcbf2_9ce4_8422_2325;
    inputs.iter().for_each(|input| println!("cargo::rerun-if-changed={}", input.display()));
    while let Some(path) = inputs.pop() {
        if path.is_dir() {
            inputs.extend(sorted(&path)?);
        } else {
            digest =
                fs::read(path)?.iter().fold(digest, |sum, byte| (sum ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3));
        }
    }
    println!("cargo::rustc-env=KUBEWRIGHT_SOURCES={digest:016x}");
    Ok(())
}

/// What a folder holds, less the hidden files of editors.
fn sorted(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    paths.retain(|path| path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.')));
    paths.sort();
    Ok(paths)
}
