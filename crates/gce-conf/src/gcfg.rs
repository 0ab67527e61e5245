//! The INI dialect of Go's gcfg library, with the place of every name.

use std::ops::Range;

/// A section's or a key's name, and where it stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    /// The name as written. gcfg compares names without regard to case.
    pub text: String,
    /// Its bytes in the file.
    pub range: Range<usize>,
    /// Its line, from 1.
    pub line: usize,
}

/// A `[name]` or `[name "subsection"]` header and the keys under it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// The section's name.
    pub name: Token,
    /// The quoted part of the header.
    pub subsection: Option<String>,
    /// The keys in file order, repeats included.
    pub entries: Vec<Entry>,
}

/// One `key = value` line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The key.
    pub key: Token,
    /// The unquoted value, or `None` for a bare key, which is not the same as an empty value.
    pub value: Option<String>,
}

/// A fault for which gcfg refuses the whole file. It never quotes a value, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// The bytes at fault.
    pub range: Range<usize>,
    /// Their line, from 1.
    pub line: usize,
}

/// Splits a file into sections, or returns its first fault.
pub fn parse(text: &str) -> Result<Vec<Section>, Error> {
    let mut cursor = Cursor { text, offset: 0, line: 1 };
    let mut sections: Vec<Section> = Vec::new();
    loop {
        cursor.skip_blanks();
        match cursor.peek() {
            None => return Ok(sections),
            Some('\n' | ';' | '#') => {}
            Some('[') => sections.push(cursor.header()?),
            Some(first) if first.is_alphabetic() => match sections.last_mut() {
                Some(section) => section.entries.push(cursor.entry()?),
                None => return Err(cursor.error("a key stands before any section header, such as `[global]`")),
            },
            Some(_) => return Err(cursor.unexpected("a section header or a key")),
        }
        cursor.end_line()?;
    }
}

/// Reads a boolean in any of gcfg's spellings.
pub fn boolean(value: &str) -> Option<bool> {
    match value.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl Cursor<'_> {
    fn peek(&self) -> Option<char> {
        self.text.get(self.offset..)?.chars().next()
    }

    fn take_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let next = self.peek().filter(|&next| next != '\0' && wanted(next))?;
        self.offset += next.len_utf8();
        self.line += usize::from(next == '\n');
        Some(next)
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.take_if(|next| next == wanted).is_some()
    }

    fn skip_blanks(&mut self) {
        while self.take_if(is_blank).is_some() {}
    }

    fn at_line_end(&self) -> bool {
        matches!(self.peek(), None | Some('\n' | ';' | '#'))
    }

    fn end_line(&mut self) -> Result<(), Error> {
        self.skip_blanks();
        if self.at_line_end() {
            while self.take_if(|next| next != '\n').is_some() {}
        }
        if self.eat('\n') || self.peek().is_none() { Ok(()) } else { Err(self.unexpected("the end of the line")) }
    }

    fn name(&mut self) -> Token {
        let start = self.offset;
        let text = std::iter::from_fn(|| self.take_if(|next| next.is_alphanumeric() || next == '-')).collect();
        Token { text, range: start..self.offset, line: self.line }
    }

    fn header(&mut self) -> Result<Section, Error> {
        self.eat('[');
        self.skip_blanks();
        if !self.peek().is_some_and(char::is_alphabetic) {
            return Err(self.unexpected("a section name"));
        }
        let name = self.name();
        self.skip_blanks();
        let mut subsection = None;
        if self.eat('"') {
            let text = self.quoted(|escaped| matches!(escaped, '\\' | '"'))?;
            if text.is_empty() {
                return Err(self.error("the subsection name is empty"));
            }
            subsection = Some(text);
            self.skip_blanks();
        }
        if !self.eat(']') {
            return Err(self.unexpected("`]`"));
        }
        Ok(Section { name, subsection, entries: Vec::new() })
    }

    fn entry(&mut self) -> Result<Entry, Error> {
        let key = self.name();
        self.skip_blanks();
        if self.at_line_end() {
            return Ok(Entry { key, value: None });
        }
        if !self.eat('=') {
            return Err(self.unexpected("`=`"));
        }
        self.skip_blanks();
        Ok(Entry { key, value: Some(self.value()?) })
    }

    fn value(&mut self) -> Result<String, Error> {
        let mut value = String::new();
        let mut without_trailing_blanks = 0;
        while let Some(next) = self.take_if(|next| !matches!(next, '\n' | ';' | '#')) {
            match next {
                '"' => value += &self.quoted(|escaped| matches!(escaped, '\\' | '"' | 'n' | 't'))?.replace('\r', ""),
                '\\' => {
                    self.eat('\r');
                    if self.eat('"') {
                        value.push('"');
                    } else if !self.eat('\n') {
                        return Err(self.error("outside quotes, `\\` may stand only before a line break or a quote"));
                    }
                }
                '\r' => {}
                other => value.push(other),
            }
            if !is_blank(next) {
                without_trailing_blanks = value.len();
            }
        }
        value.truncate(without_trailing_blanks);
        Ok(value)
    }

    /// Reads through the closing quote.
    fn quoted(&mut self, may_be_escaped: fn(char) -> bool) -> Result<String, Error> {
        let mut text = String::new();
        loop {
            match self.take_if(|next| next != '\n') {
                None => return Err(self.error("the quote is not closed on its line")),
                Some('"') => return Ok(text),
                Some('\\') => match self.take_if(may_be_escaped) {
                    None => return Err(self.error("unknown escape after `\\`")),
                    Some('n') => text.push('\n'),
                    Some('t') => text.push('\t'),
                    Some(other) => text.push(other),
                },
                Some(other) => text.push(other),
            }
        }
    }

    fn unexpected(&self, expected: &str) -> Error {
        let found = match self.peek() {
            None | Some('\n') => "the end of the line".to_owned(),
            Some('_') => "`_` (names hold only letters, digits and hyphens)".to_owned(),
            Some('\u{feff}') => "a byte order mark".to_owned(),
            Some('\u{a0}') => "a non-breaking space".to_owned(),
            Some('\u{2018}'..='\u{201f}') => "a smart quote".to_owned(),
            Some(found) if found.is_ascii_graphic() => format!("`{found}`"),
            Some(found) => format!("the character U+{:04X}", u32::from(found)),
        };
        self.error(format!("expected {expected}, found {found}"))
    }

    fn error(&self, message: impl Into<String>) -> Error {
        let width = self.peek().filter(|&next| next != '\n').map_or(0, char::len_utf8);
        Error { message: message.into(), range: self.offset..self.offset + width, line: self.line }
    }
}

fn is_blank(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\r')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn value_of(line: &str) -> Option<String> {
        parse(&format!("[s]\n{line}")).unwrap().remove(0).entries.remove(0).value
    }

    #[test]
    fn values_are_unquoted_as_gcfg_does() {
        for (line, value) in [
            ("k=v", "v"),
            ("k =  a b \t", "a b"),
            ("k = a ; comment", "a"),
            ("k = a#comment", "a"),
            ("k =", ""),
            ("k = \" a;# \"", " a;# "),
            ("k = a\"b c\"d", "ab cd"),
            (r#"k = "\\ \" \n \t""#, "\\ \" \n \t"),
            (r#"k = a\"b"#, "a\"b"),
            ("k = a\\\n  b", "a  b"),
            ("k = a\\\r\nb\r\n", "ab"),
            ("k = a = b", "a = b"),
        ] {
            assert_eq!(value_of(line).as_deref(), Some(value), "{line:?}");
        }
        assert_eq!(value_of("k ; bare"), None);
    }

    #[test]
    fn names_keep_their_place() {
        let text = "; é\r\n[ Global \"Sub\" ] # c\r\na = 1\\\r\n2\r\n  key-2 = x";
        let section = parse(text).unwrap().remove(0);
        assert_eq!((section.name.line, section.subsection.as_deref()), (2, Some("Sub")));
        let key = &section.entries[1].key;
        assert_eq!((&text[key.range.clone()], key.line), ("key-2", 5));
    }

    #[test]
    fn faults_name_their_line_and_cause() {
        for (text, line, cause) in [
            ("k = v", 1, "before any section"),
            ("[a.b]", 1, "found `.`"),
            ("[a \"\"]", 1, "empty"),
            ("[a] k = v", 1, "the end of the line"),
            ("[]", 1, "section name"),
            ("\u{feff}[a]", 1, "byte order mark"),
            ("[a]\nlocal_zone = x", 2, "hyphens"),
            ("[a]\nk: v", 2, "expected `=`"),
            ("[a]\nk\u{a0}= v", 2, "non-breaking space"),
            ("[a]\n1k = v", 2, "found `1`"),
            ("[a]\nk = \"v\nw\"", 2, "not closed"),
            ("[a]\nk = \"\\x\"", 2, "escape"),
            ("[a]\nk = c:\\dir", 2, "outside quotes"),
            ("[a]\n; \0", 2, "U+0000"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.line == line && error.message.contains(cause), "{text:?}: {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_quoted_value_reads_back(chars in prop::collection::vec(any::<char>(), 0..20)) {
            let value: String = chars.into_iter().filter(|c| !matches!(c, '\0' | '\r')).collect();
            let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            prop_assert_eq!(value_of(&format!("k = \"{escaped}\" ; c")), Some(value));
        }
    }
}
