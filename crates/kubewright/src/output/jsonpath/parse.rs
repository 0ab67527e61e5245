//! From a template's text to its parts.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::num::NonZeroUsize;

use serde_json::Value;

/// How deep ranges and filters may nest. It keeps the recursion off the end of the stack.
const MAX_DEPTH: usize = 32;

/// Each operator, before any that starts it, with the orders that satisfy it.
const OPERATORS: [(&str, &[Ordering]); 6] = [
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

#[derive(Clone, Debug)]
pub enum Part {
    Print(Vec<Step>),
    Range(Vec<Step>, Vec<Part>),
}

#[derive(Clone, Debug)]
pub enum Step {
    Literal(Value),
    Field(String),
    Children,
    Descendants,
    Index(isize),
    Slice { start: isize, end: Option<isize>, stride: NonZeroUsize },
    Union(Vec<Step>),
    Filter { left: Vec<Step>, test: Option<(&'static [Ordering], Vec<Step>)> },
}

pub fn template(text: &str) -> Result<Vec<Part>, String> {
    Cursor(text).parts(0)
}

/// The text that is still to be read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn parts(&mut self, depth: usize) -> Result<Vec<Part>, String> {
        let mut parts = Vec::new();
        loop {
            let text = self.take_while(|next| next != '{');
            parts.extend((!text.is_empty()).then(|| Part::Print(vec![Step::Literal(text.into())])));
            if !self.eat("{") {
                return Ok(parts);
            }
            if depth > 0 && self.eat("end") {
                return self.expect("}").map(|()| parts);
            }
            let is_range = self.eat("range");
            let path = self.path(depth)?;
            self.expect("}")?;
            parts.push(if is_range { Part::Range(path, self.parts(depth + 1)?) } else { Part::Print(path) });
        }
    }

    fn path(&mut self, depth: usize) -> Result<Vec<Step>, String> {
        if depth > MAX_DEPTH {
            return Err(format!("it nests more than {MAX_DEPTH} deep"));
        }
        if let Some(literal) = self.literal()? {
            return Ok(vec![Step::Literal(literal)]);
        }
        let mut steps = Vec::new();
        loop {
            if self.eat("..") {
                steps.push(Step::Descendants);
                steps.extend(self.field());
            } else if self.eat(".") {
                steps.extend(self.field());
            } else if self.eat("[") {
                steps.push(if self.eat("?(") { self.filter(depth + 1)? } else { self.selectors()? });
                self.expect("]")?;
            } else if !self.eat("$") && !self.eat("@") {
                return Ok(steps);
            }
        }
    }

    fn field(&mut self) -> Option<Step> {
        let mut name = String::new();
        loop {
            name += self.take_while(|next| !next.is_whitespace() && !r".,[]{}()$@<>=!\".contains(next));
            let mut rest = self.0.chars();
            let (Some('\\'), Some(escaped)) = (rest.next(), rest.next()) else { break };
            name.push(escaped);
            self.0 = rest.as_str();
        }
        (!name.is_empty()).then(|| if name == "*" { Step::Children } else { Step::Field(name) })
    }

    fn filter(&mut self, depth: usize) -> Result<Step, String> {
        let left = self.path(depth)?;
        let operator = OPERATORS.into_iter().find(|(operator, _)| self.eat(operator));
        let test = operator.map(|(_, accepted)| self.path(depth).map(|right| (accepted, right))).transpose()?;
        self.expect(")").map(|()| Step::Filter { left, test })
    }

    fn selectors(&mut self) -> Result<Step, String> {
        let mut steps = vec![self.selector()?];
        while self.eat(",") {
            steps.push(self.selector()?);
        }
        Ok(Step::Union(steps))
    }

    fn selector(&mut self) -> Result<Step, String> {
        if self.eat("*") {
            return Ok(Step::Children);
        }
        if let Some(name) = self.quoted()? {
            return Ok(Step::Field(name));
        }
        let text = self.take_while(|next| next.is_ascii_digit() || "-:".contains(next));
        let invalid = || format!("[{text}] is no index or slice");
        let number = |text: &str| Some(text).filter(|text| !text.is_empty()).map(str::parse::<isize>).transpose();
        let numbers = text.split(':').map(number).collect::<Result<Vec<_>, _>>().map_err(|_| invalid())?;
        let (start, end, stride) = match numbers[..] {
            [Some(index)] => return Ok(Step::Index(index)),
            [start, end] => (start, end, None),
            [start, end, stride] => (start, end, stride),
            _ => return Err(invalid()),
        };
        let stride = usize::try_from(stride.unwrap_or(1)).ok().and_then(NonZeroUsize::new).ok_or_else(invalid)?;
        Ok(Step::Slice { start: start.unwrap_or(0), end, stride })
    }

    fn literal(&mut self) -> Result<Option<Value>, String> {
        if let Some(text) = self.quoted()? {
            return Ok(Some(text.into()));
        }
        if !self.0.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '-') {
            return Ok(None);
        }
        let word = self.take_while(|next| next.is_ascii_alphanumeric() || "+-.".contains(next));
        serde_json::from_str(word)
            .map(Some)
            .map_err(|_| format!("{word:?} means nothing here; a path starts with a dot"))
    }

    fn quoted(&mut self) -> Result<Option<String>, String> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) else { return Ok(None) };
        let (mut text, mut rest) = (String::new(), self.0.chars());
        while let Some(next) = rest.next() {
            if quote.starts_with(next) {
                self.0 = rest.as_str();
                return Ok(Some(text));
            }
            text.extend(match (next, if next == '\\' { rest.next() } else { None }) {
                ('\\', Some('n')) => Some('\n'),
                ('\\', Some('t')) => Some('\t'),
                ('\\', Some('r')) => Some('\r'),
                ('\\', escaped) => escaped,
                _ => Some(next),
            });
        }
        Err("a quote is never closed".into())
    }

    /// Passes over spaces, then over `token` if it comes next.
    fn eat(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(format!("{token:?} is missing before {:?}", self.0)) }
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(|next| !wanted(next)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }
}
