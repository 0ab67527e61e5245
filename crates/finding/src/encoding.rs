//! The forms in which editors save text.

const BOM: char = '\u{feff}';

/// How a text was stored, so that a repair can store it the same way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8WithBom,
    Utf16 {
        big_endian: bool,
        bom: bool,
    },
    /// Some bytes were not text. Each stands as U+FFFD, so the file cannot be written back.
    Damaged,
}

impl Encoding {
    /// The text without its byte order mark, and how it was stored.
    pub(crate) fn decode(bytes: Vec<u8>) -> (String, Self) {
        let (big_endian, bom) = match bytes.as_slice() {
            [0xff, 0xfe, ..] => (false, true),
            [0xfe, 0xff, ..] => (true, true),
            [1..=0x7f, 0, 1..=0x7f, 0, ..] => (false, false),
            [0, 1..=0x7f, 0, 1..=0x7f, ..] => (true, false),
            _ => return decode_utf8(bytes),
        };
        let (pairs, rest) = bytes.as_chunks();
        let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        let units: Vec<_> = pairs.iter().skip(bom.into()).copied().map(unit).collect();
        match String::from_utf16(&units) {
            Ok(text) if rest.is_empty() => (text, Self::Utf16 { big_endian, bom }),
            _ => (String::from_utf16_lossy(&units), Self::Damaged),
        }
    }

    /// The bytes of `text` in this form, unless that would lose some of the original.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Utf8 => Some(text.into()),
            Self::Utf8WithBom => Some(format!("{BOM}{text}").into()),
            Self::Utf16 { big_endian, bom } => {
                let bytes = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                Some(bom.then_some(BOM as u16).into_iter().chain(text.encode_utf16()).flat_map(bytes).collect())
            }
            Self::Damaged => None,
        }
    }
}

fn decode_utf8(bytes: Vec<u8>) -> (String, Encoding) {
    match String::from_utf8(bytes) {
        Ok(text) => match text.strip_prefix(BOM) {
            Some(rest) => (rest.to_owned(), Encoding::Utf8WithBom),
            None => (text, Encoding::Utf8),
        },
        Err(error) => (String::from_utf8_lossy(error.as_bytes()).trim_start_matches(BOM).to_owned(), Encoding::Damaged),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_reads_back() {
        let wide = [(true, true), (true, false), (false, true), (false, false)];
        let wide = wide.map(|(big_endian, bom)| Encoding::Utf16 { big_endian, bom });
        for encoding in wide.into_iter().chain([Encoding::Utf8, Encoding::Utf8WithBom]) {
            let text = "a: é🚀\r\n";
            assert_eq!(Encoding::decode(encoding.encode(text).unwrap()), (text.to_owned(), encoding));
        }
    }

    #[test]
    fn bytes_that_are_not_text_are_marked() {
        assert_eq!(Encoding::decode(b"# caf\xe9".to_vec()), ("# caf\u{fffd}".to_owned(), Encoding::Damaged));
    }
}
