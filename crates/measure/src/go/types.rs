//! Go's runtime type descriptors, whose layout has held from Go 1.13 to 1.25 but for the length of names.

use super::{Binary, words};

const TFLAG: u64 = 20;
const KIND: u64 = 23;
const NAME: u64 = 40;
const POINTER_TO_THIS: u64 = 44;
/// Where the part that depends on the kind starts.
const BODY: u64 = 48;
const FIELD_SIZE: u64 = 24;
const METHOD_SIZE: u64 = 16;
/// How far before the list of types the module's descriptor may hold their base address.
const BASE_SEARCH_WORDS: usize = 16;

/// One type of a [`Binary`].
#[derive(Clone, Copy)]
pub struct Type<'a> {
    binary: &'a Binary,
    /// Names and types are found by offsets from here.
    base: u64,
    /// Names have had varint lengths since Go 1.17, and two bytes before.
    varint_names: bool,
    address: u64,
}

/// What a type is made of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// With the catalogue's name for it.
    Scalar(&'static str),
    Pointer,
    Slice,
    Map,
    Struct,
    Other,
}

/// A field of a struct.
pub struct Field<'a> {
    pub name: &'a str,
    pub tag: &'a str,
    pub ty: Type<'a>,
}

impl Binary {
    /// Every struct that the program can make a pointer to.
    pub fn structs(&self) -> Option<Vec<Type<'_>>> {
        let section = self.section(".typelink")?;
        let offsets = self.contents(section).as_chunks().0.iter().map(|&offset| u64::from(u32::from_le_bytes(offset)));
        let offsets: Vec<_> = offsets.collect();
        let first = self.first_type(section.address, &offsets)?;
        let pointers =
            offsets.iter().map(|&offset| first.at_offset(offset)).filter(|ty| ty.kind() == Some(Kind::Pointer));
        Some(pointers.filter_map(Type::element).filter(|ty| ty.kind() == Some(Kind::Struct)).collect())
    }

    /// The list is sorted by name and so starts with pointers; the right base is the one that shows that.
    fn first_type(&self, list_address: u64, offsets: &[u64]) -> Option<Type<'_>> {
        let length = u64::try_from(offsets.len()).ok()?;
        let data = self.sections.iter().filter(|section| section.name.ends_with("data") && section.name != ".rodata");
        let data: Vec<_> = data.flat_map(|section| words(self.contents(section))).collect();
        let at = data.windows(3).position(|slice| slice == [list_address, length, length])?;
        let bases = data.get(at.saturating_sub(BASE_SEARCH_WORDS)..at)?;
        let guess = |&base| [true, false].map(|varint_names| Type { binary: self, base, varint_names, address: base });
        bases.iter().flat_map(guess).find(|guess| {
            offsets
                .iter()
                .take(20)
                .map(|&offset| guess.at_offset(offset))
                .all(|ty| ty.kind() == Some(Kind::Pointer) && ty.full_name().is_some_and(|name| name.starts_with('*')))
        })
    }
}

impl<'a> Type<'a> {
    pub fn kind(self) -> Option<Kind> {
        const NUMBERS: [&str; 11] =
            ["bool", "int64", "int8", "int16", "int32", "int64", "uint64", "uint8", "uint16", "uint32", "uint64"];
        let [kind] = self.binary.read(self.plus(KIND))?;
        Some(match kind & 0x1f {
            kind @ 1..=11 => Kind::Scalar(NUMBERS.get(usize::from(kind) - 1)?),
            13 | 14 => Kind::Scalar("float"),
            21 => Kind::Map,
            22 => Kind::Pointer,
            23 => Kind::Slice,
            24 => Kind::Scalar("string"),
            25 => Kind::Struct,
            _ => Kind::Other,
        })
    }

    /// Its name without the package.
    pub fn name(self) -> Option<&'a str> {
        self.full_name()?.rsplit('.').next()
    }

    /// The import path of a named struct's package.
    pub fn package(self) -> Option<&'a str> {
        self.name_by_offset_at(self.uncommon()?)
    }

    /// What a pointer points to, or a slice or map holds.
    pub fn element(self) -> Option<Self> {
        let offset = if self.kind()? == Kind::Map { BODY + 8 } else { BODY };
        Some(Self { address: self.binary.word(self.plus(offset))?, ..self })
    }

    pub fn fields(self) -> Option<Vec<Field<'a>>> {
        let (first, count) = (self.binary.word(self.plus(BODY + 8))?, self.binary.word(self.plus(BODY + 16))?);
        let field = |index: u64| {
            let address = first.checked_add(index.checked_mul(FIELD_SIZE)?)?;
            let name_address = self.binary.word(address)?;
            let [flags] = self.binary.read(name_address)?;
            let (name, end) = self.counted_text(name_address.checked_add(1)?)?;
            let tag = if flags & 2 == 0 { "" } else { self.counted_text(end)?.0 };
            Some(Field { name, tag, ty: Self { address: self.binary.word(address.checked_add(8)?)?, ..self } })
        };
        (0..count).map(field).collect()
    }

    /// Whether a pointer to this type has the method.
    pub fn has_method(self, name: &str) -> bool {
        let find = || {
            let offset = self.binary.half_word(self.plus(POINTER_TO_THIS)).filter(|&offset| offset != 0)?;
            let uncommon = self.at_offset(offset).uncommon()?;
            let count = u16::from_le_bytes(self.binary.read(uncommon.checked_add(4)?)?);
            let first = uncommon.checked_add(self.binary.half_word(uncommon.checked_add(8)?)?)?;
            let method = |index| self.name_by_offset_at(first.checked_add(index * METHOD_SIZE)?);
            (0..u64::from(count)).find(|&index| method(index) == Some(name))
        };
        find().is_some()
    }

    fn plus(self, offset: u64) -> u64 {
        self.address.saturating_add(offset)
    }

    fn at_offset(self, offset: u64) -> Self {
        Self { address: self.base.saturating_add(offset), ..self }
    }

    /// Where a struct's or pointer's package and methods are described, if it has any.
    fn uncommon(self) -> Option<u64> {
        let [flags] = self.binary.read(self.plus(TFLAG))?;
        let body_size = if self.kind()? == Kind::Struct { 32 } else { 8 };
        (flags & 1 != 0).then(|| self.plus(BODY + body_size))
    }

    fn full_name(self) -> Option<&'a str> {
        self.name_by_offset_at(self.plus(NAME))
    }

    fn name_by_offset_at(self, address: u64) -> Option<&'a str> {
        let after_flags = self.base.checked_add(self.binary.half_word(address)? + 1)?;
        self.counted_text(after_flags).map(|(text, _)| text)
    }

    /// The text after a length, and the address of its end.
    fn counted_text(self, address: u64) -> Option<(&'a str, u64)> {
        let [first, second] = self.binary.read(address)?.map(u64::from);
        let (length, width) = match (self.varint_names, first) {
            (false, _) => (first << 8 | second, 2),
            (true, ..0x80) => (first, 1),
            (true, _) => (first & 0x7f | second << 7, 2),
        };
        let start = address.checked_add(width)?;
        Some((self.binary.text(start, length)?, start.checked_add(length)?))
    }
}
