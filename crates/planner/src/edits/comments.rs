//! People's comments outlive the rewriting of a file.

use kubewright_finding::Source;
use kubewright_model::files::Content;
use kubewright_model::{Context, Result};
use serde_json::Value;
use similar::{Algorithm, DiffOp, capture_diff_slices};

/// `content` as YAML, with the comments of the file that it replaces.
pub fn rewrite(old: Option<&Content>, content: &Value) -> Result<Content> {
    let old = old.map(|old| String::from_utf8_lossy(&old.0)).unwrap_or_default();
    Ok(with_comments(&old, kubewright_yaml::to_yaml(content).context("cannot write YAML")?).into())
}

/// The YAML text `new`, with each comment of `old` by the line that it stood by.
pub fn with_comments(old: &str, new: String) -> String {
    let old: Vec<_> = old.trim_start_matches('\u{feff}').lines().map(split_comment).collect();
    let in_place = interleaved(&old, &new);
    let values = |text: &str| -> Vec<Value> {
        kubewright_yaml::parse(&Source::new("", text))
            .documents
            .iter()
            .map(|document| document.root.to_json())
            .collect()
    };
    // Inside a text of several lines a `#` is no comment, so that is no place for one.
    if values(&in_place) == values(&new) {
        return in_place;
    }
    let on_top = old.iter().filter(|(_, comment)| !comment.is_empty()).map(|(_, comment)| format!("{comment}\n"));
    on_top.chain([new]).collect()
}

fn interleaved(old: &[(&str, &str)], new: &str) -> String {
    let lines: Vec<&str> = new.lines().collect();
    let (mut above, mut beside) = (vec![Vec::new(); lines.len() + 1], vec![""; lines.len()]);
    let old_code: Vec<_> = old.iter().map(|(code, _)| *code).collect();
    let new_code: Vec<_> = lines.iter().map(|line| line.trim()).collect();
    for op in capture_diff_slices(Algorithm::Patience, &old_code, &new_code) {
        let comments = old.get(op.old_range()).unwrap_or_default().iter().map(|(_, comment)| *comment);
        match op {
            DiffOp::Equal { new_index, .. } => {
                beside.iter_mut().skip(new_index).zip(comments).for_each(|(at, it)| *at = it)
            }
            _ => above.get_mut(op.new_range().start).into_iter().for_each(|at| at.extend(comments.clone())),
        }
    }
    let mut text = String::new();
    for (index, comments) in above.iter().enumerate() {
        let line = lines.get(index).copied().unwrap_or_default();
        let indent = " ".repeat(line.len() - line.trim_start().len());
        text.extend(comments.iter().filter(|it| !it.is_empty()).map(|comment| format!("{indent}{comment}\n")));
        text.extend(
            beside.get(index).map(|comment| format!("{line}{}{comment}\n", if comment.is_empty() { "" } else { " " })),
        );
    }
    text
}

/// A line's code and its comment, either of which may be empty.
fn split_comment(line: &str) -> (&str, &str) {
    let line = line.trim();
    let (mut quote, mut before) = (None, ' ');
    for (at, character) in line.char_indices() {
        match (character, quote) {
            ('#', None) if before.is_whitespace() => {
                let (code, comment) = line.split_at(at);
                return (code.trim_end(), comment);
            }
            ('"' | '\'', None) if " [{,".contains(before) => quote = Some(character),
            _ if quote == Some(character) && before != '\\' => quote = None,
            _ => {}
        }
        before = character;
    }
    (line, "")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rewritten(old: &str, content: Value) -> String {
        let new = rewrite(Some(&old.to_owned().into()), &content).unwrap();
        assert_eq!(new.yaml(), content);
        String::from_utf8(new.0).unwrap()
    }

    #[test]
    fn comments_stay_by_their_lines() {
        let old = "\u{feff}# top\r\na: 1 # why\r\nb: 'x # y'\r\n# - --off=1\r\nc: 3 # was\r\n# end\r\n";
        let new = rewritten(old, json!({"a": 1, "b": "z", "c": 3, "d": 4}));
        assert_eq!(new, "# top\na: 1 # why\n# - --off=1\nb: z\nc: 3 # was\n# end\nd: 4\n");
    }

    #[test]
    fn a_comment_never_becomes_part_of_a_text() {
        let new = rewritten("a:\n  one # first\nb: 1\n", json!({"a": "one\ntwo\n", "b": 1}));
        assert!(new.contains("# first"), "{new}");
    }
}
