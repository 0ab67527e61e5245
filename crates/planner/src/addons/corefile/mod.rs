//! Whether a new CoreDNS can start on a Corefile, and the edits after which it can. All else stays as it was written.

mod facts;
mod parse;

use kubewright_catalog::Version;
use kubewright_model::settings::split_image;

use super::corefile::facts::{ADDED, ALWAYS, NEWEST, REMOVED, Tag, Way};
use super::corefile::parse::Directive;

/// A Corefile made fit for another image.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Fitted {
    pub text: String,
    /// What was rewritten.
    pub edits: Vec<String>,
    /// What the new image would stop at.
    pub obstacles: Vec<String>,
}

/// Fits `text` to the image `new`. With `may_edit` false every edit is an obstacle.
pub(crate) fn fit(text: &str, new: &str, may_edit: bool) -> Fitted {
    let mut fitted = Fitted { text: text.to_owned(), ..Fitted::default() };
    let Some(tag) = tag_of(new) else { return fitted };
    let release = split_image(new).1;
    // A maker other than the Kubernetes project may build any plugin in.
    let is_stock = ["registry.k8s.io/", "k8s.gcr.io/"].iter().any(|registry| new.starts_with(registry));
    for Directive { plugin, option, bytes } in parse::directives(text).into_iter().rev() {
        let line = text[..bytes.start].matches('\n').count() + 1;
        let what = format!("`{}` in line {line} of the Corefile", format!("{plugin} {option}").trim().escape_debug());
        let added = ADDED.iter().find(|row| (row.0, row.1) == (plugin, option)).map(|row| row.2);
        let removed = REMOVED.iter().find(|row| (row.0, row.1) == (plugin, option));
        match (removed, added) {
            (Some((.., since, way)), _) if tag >= *since && (!option.is_empty() || is_stock) => {
                match way {
                    Way::Drop if may_edit => fitted.text.replace_range(with_its_line(text, bytes), ""),
                    Way::Prefix(word) if may_edit => fitted.text.insert_str(bytes.start, word),
                    _ => {
                        fitted.obstacles.push(format!("CoreDNS {release} no longer has {what}: {}", way.advice()));
                        continue;
                    }
                }
                fitted.edits.push(format!("{what} is rewritten for CoreDNS {release}, and means the same"));
            }
            (None, Some(since)) if tag < since && (!option.is_empty() || is_stock) => {
                fitted
                    .obstacles
                    .push(format!("CoreDNS {release} lacks {what}, which came with 1.{}.{}", since.0, since.1));
            }
            (None, None) if option.is_empty() && is_stock && tag <= NEWEST && !is_standard(plugin) => {
                fitted.obstacles.push(format!(
                    "{new} lacks the plugin {what}: take it out, or name your own image under `dns` in the config"
                ));
            }
            _ => {}
        }
    }
    fitted.edits.reverse();
    fitted.obstacles.reverse();
    fitted
}

impl Way {
    fn advice(self) -> String {
        match self {
            Self::Drop => "take it out".to_owned(),
            Self::Prefix(word) => format!("put `{}` before it", word.trim()),
            Self::Ask(advice) => advice.to_owned(),
        }
    }
}

/// A variable may stand for any plugin.
fn is_standard(plugin: &str) -> bool {
    plugin.starts_with('{') || ALWAYS.split_whitespace().any(|name| name == plugin.trim_matches('"'))
}

fn tag_of(image: &str) -> Option<Tag> {
    let version = split_image(image).1.parse::<Version>().ok().filter(|version| version.major == 1)?;
    Some((version.minor, version.patch))
}

/// The whole line, if nothing else stands in it.
fn with_its_line(text: &str, bytes: std::ops::Range<usize>) -> std::ops::Range<usize> {
    let (before, after) =
        (text[..bytes.start].trim_end_matches([' ', '\t']), text[bytes.end..].trim_start_matches([' ', '\t', '\r']));
    if before.ends_with('\n') && after.starts_with('\n') { before.len()..text.len() - after.len() + 1 } else { bytes }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stock(tag: &str) -> String {
        format!("registry.k8s.io/coredns/coredns:{tag}")
    }

    #[test]
    fn what_has_a_new_spelling_is_rewritten_and_nothing_else() {
        let old = "# ours\n.:53 {\n  kubernetes {\n    upstream\r\n    resyncperiod 1m # why\n  }\n  header {\n    set ra\n  }\n}\n";
        let new = "# ours\n.:53 {\n  kubernetes {\n     # why\n  }\n  header {\n    response set ra\n  }\n}\n";
        let fitted = fit(old, &stock("v1.13.1"), true);
        assert_eq!((fitted.text.as_str(), fitted.edits.len(), fitted.obstacles.len()), (new, 3, 0));
        assert_eq!(fit(new, &stock("v1.14.2"), true), Fitted { text: new.into(), ..Fitted::default() });
        assert!(fit(old, &stock("v1.12.1"), true).text.contains("    set ra"));

        let anothers = fit(old, &stock("v1.13.1"), false);
        assert_eq!((anothers.text.as_str(), anothers.obstacles.len()), (old, 3));
    }

    #[test]
    fn what_the_new_image_lacks_is_named_with_its_line() {
        let obstacles = |plugin: &str, new: &str| fit(&format!(".:53 {{\n {plugin}\n}}"), new, true).obstacles;
        let (own, newer) = ("example.test/coredns:v1.11.1", "example.test/coredns:v1.12.1");
        for (plugin, new) in [
            ("proxy . 192.0.2.1", stock("v1.12.1")),
            ("kubernetes { transfer to * }", newer.into()),
            ("alternate SERVFAIL . 192.0.2.1", stock("v1.12.1")),
            ("multisocket", stock("v1.11.3")),
            ("forward . a { next NXDOMAIN }", own.into()),
        ] {
            assert!(matches!(&obstacles(plugin, &new)[..], [one] if one.contains("line 2")), "{plugin}");
        }
        assert_eq!(obstacles("alternate SERVFAIL . 192.0.2.1", newer), [""; 0]);
        assert_eq!(obstacles("future", &stock("v1.15.0")), [""; 0]);
        assert_eq!(obstacles("import custom/*.server\n {$MORE}", &stock("v1.12.1")), [""; 0]);
    }
}
