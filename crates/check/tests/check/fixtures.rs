//! Runs `fixtures/RULE.txt` for every rule. `FIXTURE=name cargo test` runs only those whose name holds `name`.
//!
//! A fixture is a series of examples:
//!
//! ```text
//! === any title --for join --kubernetes-version v1.33.4 --root
//! kind: JoinConfiguration
//! key: value #~ error words that the message or help must hold
//! +++ /etc/a-file-on-the-node.yaml
//! its text
//! +++ /a/folder/
//! +++ /a/link -> target
//! +++ /a/name.sock
//! +++ image registry.test/name:tag
//! the programs that it holds
//! +++ fixed
//! the input after `--fix`, if the example cares
//! ```
//!
//! The rule's findings must be exactly those that `#~` marks; a line may have several, and one in a file of the node
//! stands for a related place. A `+++ /path` implies
//! `--root`, a `+++ image` implies `--images`, and `--as NAME` names the input. Every repair must converge and
//! leave no error of a new kind.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use kubewright_check::{Command, ImageFault, Images, Options, Surroundings, check, fix, rules};
use kubewright_finding::{Edit, Finding, Source};
use kubewright_render::{Disk, Entry};
use kubewright_yaml::edit;

/// Files by path; a folder's ends in a slash.
#[derive(Default, Clone)]
struct MemoryDisk(BTreeMap<String, String>);

impl Disk for MemoryDisk {
    fn entry(&self, path: &str) -> Entry {
        let (folder, link) = (format!("{}/", path.trim_end_matches('/')), format!("{path} -> "));
        if let Some(target) = self.0.keys().find_map(|name| name.strip_prefix(&link)) {
            return Entry::Link(target.to_owned());
        }
        match self.0.contains_key(path) {
            _ if path == "/" || self.0.keys().any(|name| name.starts_with(&folder)) => Entry::Directory,
            true if path.ends_with(".sock") => Entry::Socket,
            true => Entry::File,
            false => Entry::Missing,
        }
    }

    fn list(&self, path: &str) -> Option<Vec<String>> {
        let folder = format!("{}/", path.trim_end_matches('/'));
        let names =
            self.0.keys().filter_map(|name| name.strip_prefix(&folder)?.split(" -> ").next()?.split('/').next());
        let names: BTreeSet<_> = names.filter(|name| !name.is_empty()).map(str::to_owned).collect();
        (self.entry(path) == Entry::Directory).then(|| names.into_iter().collect())
    }

    fn read(&self, path: &str) -> Option<String> {
        self.0.get(path).cloned()
    }
}

/// The programs of each image, by its name.
#[derive(Clone)]
struct MemoryImages(BTreeMap<String, String>);

impl Images for MemoryImages {
    fn confirm(&self, image: &str) -> Result<(), ImageFault> {
        self.has_program(image, "", None).map(drop)
    }

    fn has_program(&self, image: &str, program: &str, _: Option<&str>) -> Result<bool, ImageFault> {
        let absent = || ImageFault { is_certain: true, cause: "is absent".into(), help: String::new() };
        Ok(self.0.get(&format!("image {image}")).ok_or_else(absent)?.split_whitespace().any(|held| held == program))
    }
}

/// The options that these words of a command line stand for.
fn options<'a>(words: &[&str], disk: Option<&'a MemoryDisk>) -> Options<'a> {
    let mut surroundings = Surroundings::default();
    if let Some(disk) = disk {
        surroundings.disk = disk;
    }
    Options {
        command: Command::ALL.into_iter().find(|command| value_of(words, "--for") == Some(command.name())),
        version: value_of(words, "--kubernetes-version").and_then(|version| version.parse().ok()),
        surroundings,
    }
}

fn value_of<'a>(words: &[&'a str], flag: &str) -> Option<&'a str> {
    words.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1])
}

/// One example of a fixture.
#[derive(Clone)]
pub(crate) struct Example<'a> {
    pub title: &'a str,
    pub source: Arc<Source>,
    /// Each file's name and text, with its marks.
    marked: Vec<(&'a str, &'a str)>,
    wanted_text: Option<String>,
    disk: MemoryDisk,
    images: MemoryImages,
}

impl<'a> Example<'a> {
    /// The examples in a fixture's text.
    pub(crate) fn all(fixture: &'a str) -> impl Iterator<Item = Self> {
        fixture.strip_prefix("=== ").unwrap_or(fixture).split("\n=== ").map(Self::new)
    }

    fn new(text: &'a str) -> Self {
        let headed = |part: &'a str| part.split_once('\n').unwrap_or((part, ""));
        let mut parts = text.split("\n+++ ").map(headed);
        let (title, input) = parts.next().unwrap_or_default();
        let mut marked: Vec<_> = parts.collect();
        let mut disk =
            MemoryDisk(marked.iter().map(|(name, text)| ((*name).to_owned(), without_marks(text))).collect());
        let wanted_text = disk.0.remove("fixed");
        let images = MemoryImages(disk.0.extract_if(.., |name, _| name.starts_with("image ")).collect());
        let name = value_of(&Vec::from_iter(title.split_whitespace()), "--as").unwrap_or("input.yaml");
        marked.push((name, input));
        Self { title, source: Source::new(name, without_marks(input)), marked, wanted_text, disk, images }
    }

    /// The same example after an edit to the input or to a file of the node.
    pub(crate) fn edited(&self, change: &Edit) -> Self {
        let mut example = self.clone();
        match example.disk.0.get_mut(change.span.file()) {
            Some(text) => *text = edit::apply(text, [change]),
            None => example.source = self.source.with_text(edit::apply(self.source.text(), [change])),
        }
        example
    }

    pub(crate) fn options(&self) -> Options<'_> {
        let words: Vec<_> = self.title.split_whitespace().collect();
        let mut options = options(&words, (words.contains(&"--root") || !self.disk.0.is_empty()).then_some(&self.disk));
        options.surroundings.images = (!self.images.0.is_empty()).then_some(&self.images);
        options
    }
}

/// What is wrong with one example, if anything.
fn faults(rule: &str, example: &Example<'_>) -> Vec<String> {
    let (Example { title, source, wanted_text, .. }, options) = (example, example.options());
    let all = check(source, &options);
    let mut found: Vec<&Finding> = all.iter().filter(|finding| finding.rule == rule).collect();
    let repairable = found.iter().any(|finding| !finding.fix.is_empty());
    let mut faults = Vec::new();
    let files = example.marked.iter().copied();
    let lines = files.flat_map(|(file, text)| text.lines().zip(1..).map(move |(text, line)| (file, line, text)));
    for (file, line, mark) in
        lines.flat_map(|(file, line, text)| text.split(" #~").skip(1).map(move |m| (file, line, m)))
    {
        let is_here = |finding: &Finding| {
            let related = finding.related.iter().map(|related| &related.span).filter(|_| file != source.name());
            related.chain([&finding.span]).any(|span| span.file() == file && span.line() == line)
        };
        match found.iter().position(|finding| is_here(finding) && fits(finding, mark)) {
            Some(position) => drop(found.remove(position)),
            None => faults.push(format!("line {line} lacks:{mark}")),
        }
    }
    faults.extend(found.into_iter().map(|finding| format!("unexpected: {}", describe(finding))));
    if !faults.is_empty() {
        faults.extend(all.iter().filter(|other| other.rule != rule).map(|other| format!("(also {})", describe(other))));
    }
    if repairable || wanted_text.is_some() {
        let fixed = fix(source, &options);
        let is_new = |after: &Finding| after.is_error() && all.iter().all(|before| before.rule != after.rule);
        let left = fixed.remaining.iter().filter(|after| !after.fix.is_empty() || is_new(after));
        faults.extend(left.map(|after| format!("after --fix: {}\n{}", describe(after), fixed.source.text())));
        if wanted_text.as_ref().is_some_and(|wanted| wanted != fixed.source.text()) {
            faults.push(format!("--fix gave:\n{}", fixed.source.text()));
        }
    }
    faults.into_iter().map(|fault| format!("{rule} ({title}): {fault}")).collect()
}

fn without_marks(text: &str) -> String {
    text.trim_end().lines().map(|line| format!("{}\n", line.split(" #~").next().unwrap_or(line))).collect()
}

fn fits(finding: &Finding, mark: &str) -> bool {
    let text = format!("{} {}", finding.message, finding.help.as_deref().unwrap_or_default());
    let mut words = mark.split_whitespace();
    words.next() == Some(finding.severity.name()) && words.all(|word| text.contains(word))
}

fn describe(finding: &Finding) -> String {
    let Finding { rule, severity, span, message, help, .. } = finding;
    format!("line {}: {}[{rule}] {message}; {}", span.line(), severity.name(), help.as_deref().unwrap_or_default())
}

#[test]
fn every_rule_finds_what_its_fixture_marks_and_its_repairs_converge() {
    let only = std::env::var("FIXTURE").unwrap_or_default();
    let mut all = Vec::new();
    let need_a_node = [kubewright_check::COMPONENT_FAILED.name, kubewright_check::DIFFERS_FROM_CLUSTER.name];
    let chosen: Vec<_> = rules()
        .filter(|rule| {
            rule.name.contains(&only)
                && !need_a_node.contains(&rule.name)
                && rule.on_node != kubewright_check::OnNode::Refuses
        })
        .collect();
    assert!(!chosen.is_empty(), "FIXTURE={only} names no rule that has a fixture");
    for rule in chosen {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/{}.txt", rule.name));
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        if !text.contains(" #~") {
            all.push(format!("{} is missing or marks no finding", path.display()));
        }
        all.extend(Example::all(&text).flat_map(|example| faults(rule.name, &example)));
    }
    assert!(all.is_empty(), "\n{}", all.join("\n"));
}

#[test]
fn rule_names_are_unique() {
    let mut names: Vec<_> = rules().map(|rule| rule.name).collect();
    names.sort_unstable();
    assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
}

#[test]
fn the_way_a_file_is_saved_moves_no_finding() {
    let forms: [fn(&str) -> String; 4] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.trim_end().to_owned(),
        |text| text.replace("\nkind: ClusterConfiguration\n", "\nkind: ClusterConfiguration # für 集群 🚀\n"),
    ];
    let options = options(&["--kubernetes-version", "v1.33.4"], None);
    let places = |text: String| {
        let findings = check(&Source::decode("input.yaml", text.into()), &options);
        findings
            .iter()
            .map(|found| (found.rule, found.severity, found.span.line(), found.span.column()))
            .collect::<Vec<_>>()
    };
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").read_dir().unwrap() {
        let fixture = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        let first = fixture.lines().skip(1).take_while(|line| !line.starts_with("=== ") && !line.starts_with("+++ "));
        let text: String = first.map(|line| format!("{}\n", line.split(" #~").next().unwrap_or(line))).collect();
        let wanted = places(text.clone());
        forms.iter().for_each(|form| assert_eq!(places(form(&text)), wanted, "{:?}", form(&text)));
    }
}
