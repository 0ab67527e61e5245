//! Any bytes are applied as a layer or refused, and any path can then be looked up.
#![no_main]
#![allow(dead_code, reason = "the rest of the modules' crate uses what this does not")]

// By path, since their crate would have the HTTP client and TLS built too.
#[path = "../../crates/images/src/error.rs"]
mod error;
#[path = "../../crates/images/src/layer.rs"]
mod layer;
#[path = "../../crates/images/src/limits.rs"]
mod limits;
#[path = "../../crates/images/src/tree.rs"]
mod tree;

use error::Error;
use tar::{Builder, EntryType, Header};
use tree::Tree;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut tree = Tree::default();
    let _ = tree.apply(bytes);
    let _ = tree.apply(with_checksums(bytes).as_slice());
    let text = String::from_utf8_lossy(bytes);
    text.split('|').for_each(|lines| _ = tree.apply(from_lines(lines).as_slice()));
    text.split_whitespace().for_each(|path| _ = tree.is_program(path));
});

/// A mutated header would otherwise fail its checksum, and reach nothing behind it.
fn with_checksums(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for block in bytes.chunks_exact_mut(512) {
        let mut header = Header::from_byte_slice(block).clone();
        header.set_cksum();
        block.copy_from_slice(header.as_bytes());
    }
    bytes
}

/// A layer from lines of `TYPE NAME [TARGET or CONTENT]`, so that mutations soon make whiteouts and webs of links.
fn from_lines(lines: &str) -> Vec<u8> {
    let mut layer = Builder::new(Vec::new());
    for line in lines.lines() {
        let mut words = line.splitn(3, ' ').map(str::as_bytes);
        let (Some(&[kind]), Some(name)) = (words.next(), words.next()) else { continue };
        let (rest, kind, mut header) = (words.next().unwrap_or_default(), EntryType::new(kind), Header::new_gnu());
        let fields = header.as_old_mut();
        fields.name.iter_mut().zip(name).chain(fields.linkname.iter_mut().zip(rest)).for_each(|(to, from)| *to = *from);
        header.set_entry_type(kind);
        header.set_mode(0o755);
        header.set_size(rest.len() as u64);
        header.set_cksum();
        layer.append(&header, rest).unwrap();
    }
    layer.into_inner().unwrap()
}
