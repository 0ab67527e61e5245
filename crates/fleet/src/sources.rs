//! The files that an Inventory names, on the operator's machine.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use kubewright_config::inventory::{self, Found, Host, Inventory};
use kubewright_config::{Doc, rule, syntax_error};
use kubewright_finding::{Finding, Source};
use kubewright_model::files::Content;
use kubewright_model::json::text;
use kubewright_model::{Context, Error, Result};
use kubewright_pki::copy_with_digest;
use kubewright_planner::cluster::{Contents, Supply};
use kubewright_planner::host::SentFile;
use kubewright_yaml::Node;
use serde_json::Value;
use walkdir::WalkDir;

/// Of all files, patches and manifests together. They travel inside a request, and a host's journal keeps them twice.
const MOST_BYTES: u64 = 16 << 20;
const MOST_FILES: usize = 10_000;
const SUMS: &str = "SHA256SUMS";
const SUM_ENDINGS: [&str; 2] = ["sha256", "sha256sum"];

pub fn look(path: &Path) -> Found {
    match path.metadata() {
        Ok(found) if found.is_dir() => Found::Folder,
        Ok(found) if found.is_file() => Found::File,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Found::Unknown,
        _ => Found::Nothing,
    }
}

/// In the order of their names. What is hidden, or is an editor's backup, is left out.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_shown = |name: &str| !name.starts_with(['.', '#']) && !name.ends_with('~');
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| is_shown(&entry.file_name().to_string_lossy())).take(MOST_FILES + 1);
    let entries = entries.collect::<Result<Vec<_>, _>>().context(format!("cannot read {}", folder.display()))?;
    if entries.len() > MOST_FILES {
        return Err(Error::new(format!("{} holds more than the limit of {MOST_FILES} files", folder.display())));
    }
    Ok(entries.into_iter().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect())
}

/// A regular file of at most `limit` bytes.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let (doing, mut bytes) = (format!("cannot read {}", path.display()), Vec::new());
    if !path.metadata().context(&doing)?.is_file() {
        return Err(Error::new(format!("{doing}: it is not a regular file")));
    }
    File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)).context(&doing)?;
    let too_large = || Error::new(format!("{doing}: it is larger than the limit of {} MiB", limit >> 20));
    (bytes.len() as u64 <= limit).then_some(bytes).ok_or_else(too_large)
}

/// The hosts, each with its ssh settings in full. `folder` is that of the config file.
pub fn hosts(inventory: &Inventory, folder: &Path) -> Vec<Host> {
    let reached = |host: &Host| {
        let mut ssh = host.ssh.over(&inventory.ssh);
        // ssh itself knows where the home folder is.
        for path in [&mut ssh.identity_file, &mut ssh.config_file]
            .into_iter()
            .filter(|it| !it.is_empty() && !it.starts_with('~'))
        {
            *path = folder.join(&path).to_string_lossy().into_owned();
        }
        Host { ssh, ..host.clone() }
    };
    inventory.hosts.iter().map(reached).collect()
}

/// Reads every source, byte for byte.
pub fn load(doc: &Doc<Inventory>, folder: &Path) -> Result<Contents> {
    let missing = inventory::missing_sources(doc, &|name| look(&folder.join(name)));
    if !missing.is_empty() {
        return Err(Error::refused(missing));
    }
    let (mut contents, mut total, mut findings) = (Contents::default(), 0, Vec::new());
    let mut take = |path: &Path| {
        let bytes = read(path, MOST_BYTES)?;
        total += bytes.len() as u64;
        let message =
            format!("with {}, the Inventory's sources pass the limit of {} MiB", path.display(), MOST_BYTES >> 20);
        (total <= MOST_BYTES).then_some(Content(bytes)).ok_or_else(|| Error::new(message))
    };
    for name in
        doc.files.iter().map(|file| &file.source).chain([&doc.kubelet.repository_key]).filter(|it| !it.is_empty())
    {
        if !contents.files.contains_key(name) {
            contents.files.insert(name.clone(), take(&folder.join(name))?);
        }
    }
    for name in doc.hosts.iter().map(|host| &host.patches).chain([&doc.patches]).filter(|it| !it.is_empty()) {
        if !contents.patches.contains_key(name) {
            let each = relative_files(&folder.join(name))?.into_iter();
            let patches = each.map(|(own, path)| Ok(SentFile::new(own, take(&path)?))).collect::<Result<_>>()?;
            contents.patches.insert(name.clone(), patches);
        }
    }
    for place in doc.manifests.iter().map(|name| folder.join(name)) {
        let is_manifest =
            |path: &PathBuf| path.extension().is_some_and(|it| ["yaml", "yml", "json"].iter().any(|own| it == *own));
        for path in
            if place.is_dir() { files_below(&place)?.into_iter().filter(is_manifest).collect() } else { vec![place] }
        {
            let parsed = kubewright_yaml::parse(&Source::decode(path.display().to_string(), take(&path)?.0));
            findings.extend(parsed.errors.iter().map(syntax_error));
            parsed.documents.iter().for_each(|it| add_objects(&it.root, &mut contents.manifests, &mut findings));
        }
    }
    if !doc.kubelet.binaries.is_empty() {
        contents.supplies = supplies(&folder.join(&doc.kubelet.binaries))?;
    }
    if findings.is_empty() { Ok(contents) } else { Err(Error::refused(findings)) }
}

fn relative_files(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let named = |path: PathBuf| Some((path.strip_prefix(folder).ok()?.to_str()?.to_owned(), path));
    Ok(files_below(folder)?.into_iter().filter_map(named).collect())
}

fn add_objects(root: &Node, objects: &mut Vec<Value>, findings: &mut Vec<Finding>) {
    let object = root.to_json();
    if let Some(list) = root.get("items").filter(|_| text(&object, "/kind").ends_with("List")) {
        return list.items().iter().for_each(|item| add_objects(item, objects, findings));
    }
    let has_maps =
        ["labels", "annotations"].iter().all(|it| matches!(object["metadata"][it], Value::Null | Value::Object(_)));
    if has_maps && ["/apiVersion", "/kind", "/metadata/name"].iter().all(|field| !text(&object, field).is_empty()) {
        objects.push(object);
    } else if !object.is_null() {
        let start = root.entries().first().map_or(&root.span, |entry| &entry.key_span);
        let finding = Finding::error(rule::INVENTORY, start.clone(), "this document of a manifest is no object");
        findings.push(finding.help("it needs `apiVersion`, `kind`, and `metadata` with a name"));
    }
}

fn supplies(folder: &Path) -> Result<Vec<Supply>> {
    let supply = |(relative, path): (String, PathBuf)| {
        let [version, architecture, name] = <[&str; 3]>::try_from(Vec::from_iter(relative.splitn(3, '/'))).ok()?;
        let is_sum = name.ends_with(SUMS) || name.rsplit_once('.').is_some_and(|(_, end)| SUM_ENDINGS.contains(&end));
        let (architecture, name) = (architecture.to_owned(), name.to_owned());
        Some(Supply { version: version.parse().ok()?, architecture, name, path }).filter(|_| !is_sum)
    };
    Ok(relative_files(folder)?.into_iter().filter_map(supply).collect())
}

/// The file's digest, and whether a checksum vouches for it. It fails if one does not match.
pub(crate) fn verified(supply: &Supply) -> Result<(String, bool)> {
    let path = &supply.path;
    let digest = File::open(path).and_then(|mut file| copy_with_digest(&mut file, &mut io::sink()));
    let (digest, mut sums) = (digest.context(format!("cannot read {}", path.display()))?, BTreeMap::new());
    let text = |path: &Path| Ok::<_, Error>(Source::decode("", read(path, MOST_BYTES)?).text().to_owned());
    for own in SUM_ENDINGS.map(|ending| path.with_added_extension(ending)).into_iter().filter(|own| own.exists()) {
        sums.insert(own.clone(), text(&own)?.split_whitespace().next().unwrap_or_default().to_owned());
    }
    // In its own folder, or in one above it up to the top of `kubelet.binaries`.
    for folder in path.ancestors().skip(1).take(supply.name.split('/').count() + 2).filter(|it| it.join(SUMS).exists())
    {
        let is_about = |name: &str| folder.join(name.trim().trim_start_matches('*')).components().eq(path.components());
        let list = text(&folder.join(SUMS))?;
        let line = list.lines().filter_map(|line| line.split_once(' ')).find(|(_, name)| is_about(name));
        sums.extend(line.map(|(sum, _)| (folder.join(SUMS), sum.to_owned())));
    }
    match sums.iter().find(|(_, sum)| format!("sha256:{}", sum.to_lowercase()) != digest) {
        Some((list, _)) => Err(Error::with_help(
            format!("{} does not have the checksum that {} gives it", path.display(), list.display()),
            "download it again",
        )),
        None => Ok((digest, !sums.is_empty())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_must_match_each_checksum_that_names_it() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        std::fs::create_dir_all(folder.path().join("1.34.3/amd64")).unwrap();
        write("1.34.3/amd64/kubelet", "program");
        let sum = kubewright_pki::digest(b"program").replace("sha256:", "");
        let is_vouched_for = || match &supplies(folder.path()).unwrap()[..] {
            [only] => verified(only).map(|(_, is_known)| is_known).ok(),
            all => panic!("{all:?}"),
        };
        assert_eq!(is_vouched_for(), Some(false));
        write(SUMS, &format!("0  other\r\n{} *./1.34.3/amd64/kubelet\r\n", sum.to_uppercase()));
        assert_eq!(is_vouched_for(), Some(true));
        write("1.34.3/amd64/kubelet.sha256", "0123");
        assert_eq!(is_vouched_for(), None);
    }
}
