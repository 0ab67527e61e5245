//! Reads a 64-bit little-endian Go program as its loader would.

mod literals;
mod types;

use std::ops::Range;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

pub use types::{Kind, Type};

/// An ELF file with its relative relocations applied.
pub struct Binary {
    bytes: Vec<u8>,
    sections: Vec<Section>,
}

struct Section {
    name: String,
    address: u64,
    in_file: Range<usize>,
}

/// `R_X86_64_RELATIVE` and `R_AARCH64_RELATIVE`.
const RELATIVE: [u64; 2] = [8, 1027];

impl Binary {
    pub fn parse(bytes: Vec<u8>) -> Option<Self> {
        let file = ElfFile64::<LittleEndian>::parse(bytes.as_slice()).ok()?;
        let loaded = file.sections().filter(|section| section.address() != 0).filter_map(|section| {
            let (start, length) = section.file_range()?;
            let in_file = usize::try_from(start).ok()?..usize::try_from(start.checked_add(length)?).ok()?;
            Some(Section { name: section.name().ok()?.into(), address: section.address(), in_file })
        });
        let sections = loaded.collect();
        let mut binary = Self { bytes, sections };
        binary.relocate();
        Some(binary)
    }

    fn relocate(&mut self) {
        let tables = self.sections.iter().filter(|section| section.name.starts_with(".rela"));
        let entries: Vec<u64> = tables.flat_map(|section| words(self.contents(section))).collect();
        for &[address, _, addend] in entries.as_chunks().0.iter().filter(|entry| RELATIVE.contains(&entry[1])) {
            if let Some(target) = self.locate(address, 8).and_then(|range| self.bytes.get_mut(range)) {
                target.copy_from_slice(&addend.to_le_bytes());
            }
        }
    }

    /// The table that holds the name of every function.
    pub fn function_table(&self) -> &[u8] {
        self.section(".gopclntab").map_or(&[], |section| self.contents(section))
    }

    /// Position-independent programs prefix Go's section names.
    fn section(&self, name_end: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name.ends_with(name_end))
    }

    fn contents(&self, section: &Section) -> &[u8] {
        self.bytes.get(section.in_file.clone()).unwrap_or_default()
    }

    fn locate(&self, address: u64, length: usize) -> Option<Range<usize>> {
        self.sections.iter().find_map(|section| {
            let offset = usize::try_from(address.checked_sub(section.address)?).ok()?;
            let start = section.in_file.start.checked_add(offset)?;
            let end = start.checked_add(length)?;
            (end <= section.in_file.end).then_some(start..end)
        })
    }

    fn read<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        self.bytes.get(self.locate(address, N)?)?.try_into().ok()
    }

    fn word(&self, address: u64) -> Option<u64> {
        self.read(address).map(u64::from_le_bytes)
    }

    fn half_word(&self, address: u64) -> Option<u64> {
        self.read(address).map(|bytes| u32::from_le_bytes(bytes).into())
    }

    fn text(&self, address: u64, length: u64) -> Option<&str> {
        std::str::from_utf8(self.bytes.get(self.locate(address, usize::try_from(length).ok()?)?)?).ok()
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}
