//! The forms in which editors save text.

use encoding_rs::{UTF_8, UTF_16BE};

const BOM: char = '\u{feff}';

/// How a text was stored, so that a repair can store it the same way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8WithBom,
    /// With a byte order mark.
    Utf16 {
        big_endian: bool,
    },
    /// Some bytes were not text. Each stands as U+FFFD, so the file cannot be written back.
    Damaged,
}

impl Encoding {
    /// The text without its byte order mark, and how it was stored.
    pub(crate) fn decode(bytes: &[u8]) -> (String, Self) {
        let (text, encoding, is_damaged) = UTF_8.decode(bytes);
        let form = match encoding {
            _ if is_damaged => Self::Damaged,
            wide if wide != UTF_8 => Self::Utf16 { big_endian: wide == UTF_16BE },
            _ if text.len() < bytes.len() => Self::Utf8WithBom,
            _ => Self::Utf8,
        };
        (text.into_owned(), form)
    }

    /// The bytes of `text` in this form, unless that would lose some of the original.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Utf8 => Some(text.into()),
            Self::Utf8WithBom => Some(format!("{BOM}{text}").into()),
            Self::Utf16 { big_endian } => {
                let bytes = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                Some(format!("{BOM}{text}").encode_utf16().flat_map(bytes).collect())
            }
            Self::Damaged => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_reads_back() {
        let wide = [true, false].map(|big_endian| Encoding::Utf16 { big_endian });
        for encoding in wide.into_iter().chain([Encoding::Utf8, Encoding::Utf8WithBom]) {
            let text = "a: é🚀\r\n";
            assert_eq!(Encoding::decode(&encoding.encode(text).unwrap()), (text.to_owned(), encoding));
        }
    }

    #[test]
    fn bytes_that_are_not_text_are_marked() {
        assert_eq!(Encoding::decode(b"# caf\xe9"), ("# caf\u{fffd}".to_owned(), Encoding::Damaged));
    }
}
