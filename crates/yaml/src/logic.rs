//! The conditions, loops and definitions of a template, and the texts that its branches give.
//!
//! A branch is taken by blanking what is not in it, so that every place still holds.

use std::collections::HashMap;
use std::ops::Range;

use kubewright_finding::{LINE_BREAKS, split_lines};

use crate::template::{opening, placeholder};

/// The most texts that one template gives. Each takes at least one branch that no other does.
const MOST_RENDERINGS: usize = 16;

/// A longer template gives only its first text.
const LONGEST_BRANCHED: usize = 1 << 20;

const DEEPEST: usize = 64;

/// The longest tag that runs over several lines, as a comment does, and how many may fail to close.
const LONGEST_TAG: usize = 4096;
const MOST_UNCLOSED: usize = 100;

/// What a tag does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tag<'a> {
    /// It opens a condition or a loop with this text.
    Open(&'a str),
    Define,
    Else,
    End,
    /// A comment or an assignment.
    Silent,
    Output,
}

/// What a line is to the YAML.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Content,
    /// Nothing but tags, which write nothing.
    Control,
    /// Nothing but tags, which write what cannot be known.
    Output,
    /// A definition starts or ends here.
    Boundary,
}

struct Line {
    range: Range<usize>,
    role: Role,
    arm: Option<usize>,
}

/// One branch of a condition. Conditions with the same text take the same branch.
#[derive(Clone, Copy)]
struct Arm<'a> {
    condition: &'a str,
    position: usize,
    parent: Option<usize>,
}

enum Block {
    Arm(usize),
    /// A definition, and where it starts.
    Definition(usize),
}

/// A template's lines, each in its branch.
#[derive(Default)]
pub(crate) struct Outline<'a> {
    text: &'a str,
    lines: Vec<Line>,
    arms: Vec<Arm<'a>>,
    /// The named templates, which only an `include` puts in their place.
    pub(crate) definitions: Vec<Range<usize>>,
}

/// The text of one choice of branches.
pub(crate) struct Rendering {
    pub(crate) text: String,
    /// The lines that are followed by a line of unknown output, each with the tag that writes it.
    pub(crate) continued: Vec<(Range<usize>, Range<usize>)>,
}

impl<'a> Outline<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let mut outline = Self { text, ..Self::default() };
        let (mut open, mut start, mut unclosed) = (Vec::new(), 0, 0);
        while let Some(rest) = text.get(start..).filter(|rest| !rest.is_empty()) {
            let (length, tags, mut role) = match only_tags(rest, &mut unclosed) {
                Some((length, tags)) if tags.contains(&Tag::Output) => (length, tags, Role::Output),
                Some((length, tags)) => (length, tags, Role::Control),
                None => {
                    let line = split_lines(rest).next().unwrap_or(rest);
                    (line.len(), tags_in(line), Role::Content)
                }
            };
            let (range, arm) = (start..start + length, innermost_arm(&open));
            for tag in tags {
                if outline.follow(tag, &range, role, &mut open) {
                    role = Role::Boundary;
                }
            }
            start = range.end;
            outline.lines.push(Line { range, role, arm });
        }
        outline
    }

    /// Opens or closes a block, and says whether it is a definition.
    fn follow(&mut self, tag: Tag<'a>, line: &Range<usize>, role: Role, open: &mut Vec<Block>) -> bool {
        match tag {
            Tag::Open(condition) if open.len() < DEEPEST => {
                self.arms.push(Arm { condition, position: 0, parent: innermost_arm(open) });
                open.push(Block::Arm(self.arms.len() - 1));
            }
            Tag::Else if role != Role::Content => {
                if let Some(Block::Arm(index)) = open.last_mut()
                    && let Some(&arm) = self.arms.get(*index)
                {
                    *index = self.arms.len();
                    self.arms.push(Arm { position: arm.position + 1, ..arm });
                }
            }
            Tag::Define if open.is_empty() => {
                open.push(Block::Definition(line.start));
                return true;
            }
            Tag::End => {
                if let Some(Block::Definition(start)) = open.pop() {
                    self.definitions.push(start..line.end);
                    return true;
                }
            }
            _ => {}
        }
        false
    }

    /// Texts that between them take every branch. The first takes the first branch of every condition.
    pub(crate) fn renderings(&self) -> Vec<Rendering> {
        let most = if self.text.len() > LONGEST_BRANCHED { 1 } else { MOST_RENDERINGS };
        let (mut renderings, mut seen) = (Vec::new(), vec![false; self.arms.len()]);
        while renderings.len() < most {
            let taken = self.choose(&seen);
            let is_new = taken.iter().zip(&seen).any(|(taken, seen)| *taken && !seen);
            if !is_new && !renderings.is_empty() {
                break;
            }
            seen.iter_mut().zip(&taken).for_each(|(seen, taken)| *seen |= taken);
            renderings.push(self.render(&taken));
        }
        renderings
    }

    /// Whether each arm is taken, in a choice that takes as many unseen ones as agree with each other.
    fn choose(&self, seen: &[bool]) -> Vec<bool> {
        let mut choices: HashMap<&str, usize> = HashMap::new();
        for (arm, _) in self.arms.iter().zip(seen).filter(|(_, seen)| !**seen) {
            let chain = std::iter::successors(Some(arm), |arm| self.arms.get(arm.parent?));
            if chain.clone().all(|arm| choices.get(arm.condition).is_none_or(|chosen| *chosen == arm.position)) {
                choices.extend(chain.map(|arm| (arm.condition, arm.position)));
            }
        }
        let mut taken = Vec::with_capacity(self.arms.len());
        for arm in &self.arms {
            let is_reached = arm.parent.is_none_or(|parent| taken.get(parent) == Some(&true));
            taken.push(is_reached && choices.get(arm.condition).copied().unwrap_or_default() == arm.position);
        }
        taken
    }

    fn render(&self, taken: &[bool]) -> Rendering {
        let mut rendering = Rendering { text: String::with_capacity(self.text.len()), continued: Vec::new() };
        let (mut last_content, mut last_written) = (None, "");
        for Line { range, role, arm } in &self.lines {
            let mut written = self.text.get(range.clone()).unwrap_or_default();
            match role {
                Role::Boundary => {
                    last_content = None;
                    if let Some((_, rest)) = written.split_at_checked(3).filter(|(start, _)| !start.contains('\n')) {
                        rendering.text.push_str("---");
                        written = rest;
                    }
                }
                _ if arm.is_some_and(|arm| taken.get(arm) == Some(&false)) => {}
                Role::Content => {
                    if !written.trim().is_empty() && !written.trim_start().starts_with('#') {
                        (last_content, last_written) = (Some(range.clone()), written);
                    }
                    rendering.text.push_str(written);
                    continue;
                }
                Role::Output => {
                    let tag = range.end - written.trim_start().len()..range.start + written.trim_end().len();
                    rendering.continued.extend(last_content.take().map(|line| (line, tag)));
                }
                Role::Control => {}
            }
            // A blank line at the start of a block would set the block's indentation.
            let opens_block = last_written.trim_end().trim_end_matches(['-', '+']).ends_with('|');
            let filler = if opens_block { '\n' } else { ' ' };
            let blank = |byte| if matches!(byte, b'\r' | b'\n') { char::from(byte) } else { filler };
            rendering.text.extend(written.bytes().map(blank));
        }
        rendering
    }

    /// The lines that only some renderings hold, each with a number for its branch.
    pub(crate) fn conditional_lines(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        let content = self.lines.iter().filter(|line| line.role == Role::Content);
        content.filter_map(|line| Some((line.range.clone(), line.arm?)))
    }
}

fn innermost_arm(open: &[Block]) -> Option<usize> {
    match open.last()? {
        Block::Arm(index) => Some(*index),
        Block::Definition(_) => None,
    }
}

/// The length and the tags of the line that `text` starts with, if it holds nothing else. A tag may span lines.
fn only_tags<'a>(text: &'a str, unclosed: &mut usize) -> Option<(usize, Vec<Tag<'a>>)> {
    let (mut rest, mut tags) = (text.trim_start_matches([' ', '\t']), Vec::new());
    while let Some((_, close)) = opening(rest) {
        let window = rest.get(..rest.floor_char_boundary(LONGEST_TAG))?;
        let whole = || window.get(..window.find(close)? + close.len());
        let found = match close {
            "}" => placeholder(rest),
            _ if *unclosed < MOST_UNCLOSED => comment(window).or_else(whole),
            _ => None,
        };
        *unclosed += usize::from(found.is_none());
        tags.push(tag(found?));
        rest = rest.get(found?.len()..)?.trim_start_matches([' ', '\t']);
    }
    let tail = split_lines(rest).next().unwrap_or_default();
    let ends_line = tail.trim_end_matches(LINE_BREAKS).is_empty() || tail.starts_with('#');
    (ends_line && !tags.is_empty()).then(|| (text.len() - rest.len() + tail.len(), tags))
}

/// The Go comment that `text` starts with. It may hold tags, as an example of use does.
fn comment(text: &str) -> Option<&str> {
    text.strip_prefix("{{")?.trim_start_matches(['-', ' ']).strip_prefix("/*")?;
    let end = text.find("*/")?;
    text.get(..end + text.get(end..)?.find("}}")? + 2)
}

fn tags_in(line: &str) -> Vec<Tag<'_>> {
    let starts = line.match_indices(['{', '%', '<']).take_while(|(at, _)| *at < LONGEST_TAG);
    starts.filter_map(|(at, _)| placeholder(line.get(at..)?)).map(tag).collect()
}

fn tag(written: &str) -> Tag<'_> {
    let Some((open, close)) = opening(written) else { return Tag::Output };
    let inside = written.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)).unwrap_or_default();
    let inside = inside.trim_matches(['-', '~', '+']).trim();
    let (word, rest) = inside.split_once(char::is_whitespace).unwrap_or((inside, ""));
    match (open, word) {
        ("${", _) => Tag::Output,
        ("{#", _) => Tag::Silent,
        (_, "else" | "elif" | "elsif") => Tag::Else,
        (_, "end" | "endif" | "endfor" | "endmacro") => Tag::End,
        ("{{", "define") | ("{%", "macro") => Tag::Define,
        ("{{", "if" | "with" | "range" | "block") if !rest.is_empty() => Tag::Open(inside),
        ("{{", _) if word.starts_with("/*") || rest.starts_with(":=") || rest.starts_with("= ") => Tag::Silent,
        ("{{", _) | ("{%", "include") => Tag::Output,
        ("<%", _) if word.starts_with('=') => Tag::Output,
        (_, "if" | "for" | "unless") => Tag::Open(inside),
        ("<%", _) if rest.split_whitespace().any(|word| word == "do") => Tag::Open(inside),
        _ => Tag::Silent,
    }
}
