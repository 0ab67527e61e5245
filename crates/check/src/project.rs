//! A repository's own settings for `check`: `.kubewright.yaml`.

use std::sync::Arc;

use glob::{MatchOptions, Pattern};
use kubewright_catalog::{Minor, Version, VersionError};
use kubewright_finding::{Severity, Source, nearest};
use kubewright_yaml::{Node, Value};

/// The settings of a project. Paths are given from the folder of its file.
#[derive(Debug, Default)]
pub struct Project {
    pub fail_on: Option<Severity>,
    exclude: Globs,
    general: Settings,
    overrides: Vec<(Globs, Settings)>,
}

#[derive(Debug, Default)]
struct Settings {
    ignore: Vec<&'static str>,
    version: Option<Version>,
}

/// Why a project's settings cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ProjectError(String);

type Result<T> = std::result::Result<T, ProjectError>;

impl Project {
    /// The names of its file.
    pub const NAMES: [&str; 2] = [".kubewright.yaml", ".kubewright.yml"];

    /// Reads the settings. A misspelt key or rule is refused, since it would silently do nothing.
    pub fn parse(source: &Arc<Source>) -> Result<Self> {
        let parsed = kubewright_yaml::parse(source);
        if let Some(error) = parsed.errors.first() {
            return Err(ProjectError(format!("{}: this is not valid YAML: {}", error.span, error.message)));
        }
        let document = match parsed.documents.as_slice() {
            [] => return Ok(Self::default()),
            [only] => only,
            [_, second, ..] => return Err(refuse(&second.root, "this is a second document; merge it into the first")),
        };
        if let Some(duplicate) = document.duplicates.iter().find(|duplicate| !duplicate.merged) {
            return Err(ProjectError(format!("{}: `{}` is set twice; merge the two", duplicate.kept, duplicate.key)));
        }
        let root = &document.root;
        only_keys(root, &["exclude", "failOn", "ignore", "kubernetesVersion", "overrides"])?;
        let fail_on = |node: &Node| {
            let known =
                [Severity::Error, Severity::Warning].into_iter().find(|known| node.as_str() == Some(known.name()));
            known.ok_or_else(|| refuse(node, "`failOn` is `error` or `warning`"))
        };
        let of_files = |item: &Node| {
            only_keys(item, &["files", "ignore", "kubernetesVersion"])?;
            item.get("files").ok_or_else(|| refuse(item, "an override needs `files`"))?;
            Ok((Globs::parse(item, "files")?, Settings::parse(item)?))
        };
        Ok(Self {
            fail_on: root.get("failOn").map(fail_on).transpose()?,
            exclude: Globs::parse(root, "exclude")?,
            general: Settings::parse(root)?,
            overrides: list(root, "overrides").iter().map(of_files).collect::<Result<_>>()?,
        })
    }

    /// Whether a file or folder is left out.
    pub fn excludes(&self, path: &str) -> bool {
        self.exclude.cover(path)
    }

    /// Whether a rule is switched off for a file.
    pub fn ignores(&self, path: &str, rule: &str) -> bool {
        self.settings(path).any(|settings| settings.ignore.contains(&rule))
    }

    /// The version for a file that gives none.
    pub fn version(&self, path: &str) -> Option<&Version> {
        self.settings(path).filter_map(|settings| settings.version.as_ref()).last()
    }

    fn settings(&self, path: &str) -> impl Iterator<Item = &Settings> {
        let own = self.overrides.iter().filter(move |(files, _)| files.cover(path));
        std::iter::once(&self.general).chain(own.map(|(_, settings)| settings))
    }
}

impl Settings {
    fn parse(map: &Node) -> Result<Self> {
        let rule = |item: &Node| rule_name(word(item)).map_err(|why| refuse(item, &why));
        let version = |node: &Node| {
            release(word(node)).map_err(|_| refuse(node, "this is not a version such as v1.34.3 or 1.34"))
        };
        Ok(Self {
            ignore: list(map, "ignore").iter().map(rule).collect::<Result<_>>()?,
            version: map.get("kubernetesVersion").map(version).transpose()?,
        })
    }
}

/// The rule that a user names, or why there is none.
pub fn rule_name(name: &str) -> std::result::Result<&'static str, String> {
    crate::rule(name).map(|rule| rule.name).ok_or_else(|| match nearest(name, crate::rules().map(|rule| rule.name)) {
        Some(near) => format!("there is no rule `{name}`; did you mean `{near}`?"),
        None => format!("there is no rule `{name}`; `kubewright explain` lists them"),
    })
}

/// A version such as `v1.34.3`, or the first of a line such as `1.34`.
pub fn release(text: &str) -> std::result::Result<Version, VersionError> {
    text.parse().or_else(|error| text.parse().map(|Minor(minor)| Version::new(1, minor, 0)).map_err(|_| error))
}

/// Patterns of paths, as in `.gitignore`: one without a slash matches at any depth, a folder covers what is in it,
/// and `!` takes back what an earlier one covers.
#[derive(Debug, Clone, Default)]
pub struct Globs(Vec<(Pattern, bool)>);

impl Globs {
    /// Adds a pattern, or says what is wrong with it.
    pub fn add(&mut self, written: &str) -> std::result::Result<(), String> {
        let (covers, text) = written.strip_prefix('!').map_or((true, written), |rest| (false, rest));
        let text = text.trim_end_matches('/');
        let rooted = text.trim_start_matches("./").trim_start_matches('/');
        let pattern = if text.contains('/') { Pattern::new(rooted) } else { Pattern::new(&format!("**/{text}")) };
        self.0.push((pattern.map_err(|error| format!("`{written}` is not a pattern: {}", error.msg))?, covers));
        Ok(())
    }

    /// Whether they cover a relative path.
    pub fn cover(&self, path: &str) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let folders = || path.match_indices('/').filter_map(|(at, _)| path.get(..at));
        let matches = |pattern: &Pattern| folders().chain([path]).any(|start| pattern.matches_with(start, options));
        self.0.iter().rfind(|(pattern, _)| matches(pattern)).is_some_and(|(_, covers)| *covers)
    }

    fn parse(map: &Node, key: &str) -> Result<Self> {
        let mut globs = Self::default();
        list(map, key).iter().try_for_each(|item| globs.add(word(item)).map_err(|why| refuse(item, &why)))?;
        Ok(globs)
    }
}

/// The items under `key`. A single value is a list of one.
fn list<'a>(map: &'a Node, key: &str) -> &'a [Node] {
    match map.get(key) {
        Some(Node { value: Value::List(items), .. }) => items,
        Some(one) if !one.is_null() => std::slice::from_ref(one),
        _ => &[],
    }
}

/// A scalar as it is written, so that `1.30` keeps its zero.
fn word(node: &Node) -> &str {
    node.as_str().unwrap_or_else(|| node.span.text())
}

fn only_keys(map: &Node, known: &[&'static str]) -> Result<()> {
    if !matches!(map.value, Value::Map(_)) {
        return Err(refuse(map, &format!("this must be a map, with keys among {}", known.join(", "))));
    }
    let Some(entry) = map.entries().iter().find(|entry| !known.contains(&entry.key.as_str())) else { return Ok(()) };
    let help = nearest(&entry.key, known.iter().copied())
        .map_or_else(|| format!("the settings are {}", known.join(", ")), |near| format!("did you mean `{near}`?"));
    Err(ProjectError(format!("{}: there is no setting `{}`; {help}", entry.key_span, entry.key)))
}

fn refuse(node: &Node, why: &str) -> ProjectError {
    ProjectError(format!("{}: {why}", node.span))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Project> {
        Project::parse(&Source::new("p", text))
    }

    #[test]
    fn patterns_read_as_in_gitignore() {
        let project = parse("exclude: [vendor/, /top.yaml, 'a/*.yaml', '**/gen/**', '*.bak', '!keep.bak']").unwrap();
        for path in ["vendor", "x/vendor/a.yaml", "top.yaml", "a/b.yaml", "x/gen/y/z", "x/y.bak"] {
            assert!(project.excludes(path), "{path}");
        }
        for path in ["vendors/a", "x/top.yaml", "a/b/c.yaml", "x/a/b.yaml", "x/keep.bak"] {
            assert!(!project.excludes(path), "{path}");
        }
    }

    #[test]
    fn an_override_adds_to_the_general_settings() {
        let text = "ignore: flag-type\nkubernetesVersion: v1.34.3\noverrides:\n- {files: old, ignore: [unknown-flag], kubernetesVersion: 1.30}";
        let project = parse(text).unwrap();
        assert!(project.ignores("old/a", "flag-type") && project.ignores("old/a", "unknown-flag"));
        assert!(!project.ignores("a", "unknown-flag"));
        assert_eq!(["old/a", "a"].map(|path| project.version(path).unwrap().minor().0), [30, 34]);
    }

    #[test]
    fn what_would_do_nothing_is_refused_with_its_place() {
        for (text, why) in [
            ("ignores: []", "p:1:1: there is no setting `ignores`; did you mean `ignore`?"),
            ("ignore: [flag-typ]", "p:1:10: there is no rule `flag-typ`; did you mean `flag-type`?"),
            ("overrides: [{ignore: []}]", "p:1:13: an override needs `files`"),
            ("ignore: []\nignore: []", "p:2:1: `ignore` is set twice; merge the two"),
        ] {
            assert_eq!(parse(text).unwrap_err().to_string(), why);
        }
    }
}
