//! What is left of an image's files after whiteouts and links.

use std::io::{self, Read};

use kubewright_images::{Error, Tree};
use tar::EntryType;

use crate::{gzip, header, layer};

/// Layers are separated by `|`.
fn holds_rbd(layers: &str) -> bool {
    let mut tree = Tree::default();
    layers.split('|').for_each(|entries| tree.apply(gzip(&layer(entries)).as_slice()).unwrap());
    tree.is_program("/usr/bin/rbd")
}

#[test]
fn a_program_is_found_through_layers_and_links() {
    for layers in [
        "usr/bin/rbd*",
        "./usr/ ./usr/bin/ ./usr/bin/rbd* | usr/ usr/bin/ usr/bin/other*",
        "opt/rbd* usr/bin/rbd->../../opt/rbd",
        "usr/bin/rbd->/etc/alternatives/rbd | etc/alternatives/rbd->../../../../opt/rbd opt/rbd*",
        "bin/rbd* usr/bin->/bin",
        "usr/bin/ bin->usr/bin | bin/rbd*",
        "opt/rbd* usr/bin/rbd=>opt/rbd | opt/.wh.rbd",
        "usr/bin/rbd* | usr/bin/.wh.rbd | usr/bin/rbd*",
        "usr/bin/old* | usr/bin/rbd* usr/bin/.wh..wh..opq",
        "usr/bin/rbd* usr/bin/.wh.rbd",
        "usr/bin/rbd* | usr/bin/.wh.rb usr/.wh.bi",
        "opt/deep/ opt/rbd* shortcut->opt/deep usr/bin/rbd->/shortcut/../rbd",
    ] {
        assert!(holds_rbd(layers), "{layers}");
    }
}

#[test]
fn what_is_hidden_or_cannot_run_is_not_found() {
    for layers in [
        "",
        "usr/bin/rbd",
        "usr/bin/rbd/",
        "usr/bin/rbd* | usr/bin/rbd",
        "usr/bin/rbd* | usr/bin/.wh.rbd",
        "usr/bin/rbd* | .wh.usr",
        "usr/bin/rbd* | .wh.usr | usr/bin/",
        "usr/bin/rbd* | usr/.wh..wh..opq usr/bin/",
        "usr/bin/rbd* | .wh..wh..opq",
        "usr/bin/rbd* | usr/bin",
        "opt/rbd* usr/bin/rbd->/opt/rbd | .wh.opt",
        "usr/bin/rbd->rbd",
        "usr/bin->/bin bin->/usr/bin",
        "opt/rbd* usr/bin/rbd->/opt/rbd/more",
        "usr/bin/rbd->/bin/sh",
    ] {
        assert!(!holds_rbd(layers), "{layers}");
    }
}

#[test]
fn limits_are_met_before_the_data_is_read() {
    for (kind, size, says) in [(EntryType::Regular, 5 << 30, "4 GiB"), (EntryType::GNULongName, 1 << 30, "1 MiB")] {
        let mut header = header(kind, 0o644, size);
        header.set_cksum();
        let mut endless = header.as_bytes().as_slice().chain(io::repeat(b'a').take(u64::MAX));
        let outcome = Tree::default().apply(&mut endless);
        assert!(matches!(&outcome, Err(Error::Limit(why)) if why.contains(says)), "{outcome:?}");
        assert!(u64::MAX - endless.get_ref().1.limit() < 2 << 20);
    }
}

#[test]
fn a_layer_that_cannot_be_read_is_an_error_and_not_an_empty_layer() {
    let whole = gzip(&layer("a b c"));
    let huge_window = [0x28, 0xb5, 0x2f, 0xfd, 0, 0xb0, 1, 0, 0];
    let cases: [(&[u8], &str); 5] = [
        (&whole[..30], "a layer"),
        (&[b'x'; 1024], "not a tar file"),
        (&zstd(&layer("a b c"))[..30], "incomplete"),
        (&huge_window, "too much memory"),
        (b"BZh91AY&SY", "bzip2"),
    ];
    for (bytes, says) in cases {
        let outcome = Tree::default().apply(bytes);
        assert!(matches!(&outcome, Err(Error::Unreadable(why)) if why.contains(says)), "{outcome:?}");
    }
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    ::zstd::encode_all(bytes, 1).unwrap()
}

#[test]
fn a_zstd_layer_is_read_through_all_its_frames() {
    let skippable = [0x50, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, b'h', b'i'];
    let frames =
        layer("a b usr/bin/rbd*").chunks(700).flat_map(|part| [zstd(part), skippable.to_vec()]).collect::<Vec<_>>();
    let mut tree = Tree::default();
    tree.apply(frames.concat().as_slice()).unwrap();
    assert!(tree.is_program("/usr/bin/rbd"));
}
