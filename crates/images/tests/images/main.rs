//! Layers, archives and logins. A real registry is asked in the acceptance tests.
#![cfg(test)]

mod archives;
mod layers;
mod logins;

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header
}

/// A layer from words as `ls -F` writes them: `folder/`, `program*`, `link->target`, `hard=>target` or `file`.
fn layer(entries: &str) -> Vec<u8> {
    let mut layer = Builder::new(Vec::new());
    for entry in entries.split_whitespace() {
        let (kind, mode) = match entry.chars().last() {
            Some('/') => (EntryType::Directory, 0o755),
            Some('*') => (EntryType::Regular, 0o755),
            _ => (EntryType::Regular, 0o644),
        };
        match (entry.split_once("->"), entry.split_once("=>")) {
            (Some((name, target)), _) => layer.append_link(&mut header(EntryType::Symlink, 0o777, 0), name, target),
            (_, Some((name, target))) => layer.append_link(&mut header(EntryType::Link, 0o644, 0), name, target),
            _ => layer.append_data(&mut header(kind, mode, 0), entry.trim_end_matches('*'), &[][..]),
        }
        .unwrap();
    }
    layer.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn config(architecture: &str) -> Value {
    json!({"os": "linux", "architecture": architecture, "config": {"Env": ["PATH=/opt/bin:bin"], "WorkingDir": "/opt"}})
}

fn digest(letter: char) -> String {
    format!("sha256:{}", letter.to_string().repeat(64))
}
