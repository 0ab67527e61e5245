//! A Corefile's plugins and their options, each with its place in the text.

use std::ops::Range;

/// A line that calls a plugin, or gives it an option.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Directive<'a> {
    pub plugin: &'a str,
    /// Empty on the plugin's own line.
    pub option: &'a str,
    /// From its first word to its last.
    pub bytes: Range<usize>,
}

/// Those of every server block and snippet. CoreDNS alone says whether the text is well formed.
pub(crate) fn directives(text: &str) -> Vec<Directive<'_>> {
    let (mut found, mut plugin) = (Vec::<Directive<'_>>::new(), "");
    let words = words(text);
    // A file's only server block may do without its braces.
    let first_line = words.iter().take_while(|(line, _)| Some(line) == words.first().map(|(first, _)| first));
    let opens = |(_, word): &(usize, Range<usize>)| text[word.clone()] == *"{" || text[word.clone()].ends_with(',');
    let is_bare = !first_line.clone().any(opens)
        && first_line.clone().next().is_some_and(|(_, word)| text[word.clone()] != *"import")
        && !words.get(first_line.count()).is_some_and(opens);
    let (mut depth, mut current_line, mut is_open) = (0usize, None, false);
    for (line, bytes) in words {
        if is_bare && depth == 0 && current_line.is_some_and(|current| current != line) {
            depth = 1;
        }
        let (word, starts) = (&text[bytes.clone()], current_line.replace(line) != Some(line));
        match word {
            "{" => (depth, current_line, is_open) = (depth + 1, None, false),
            "}" => (depth, current_line, is_open) = (depth.saturating_sub(1), None, false),
            _ if starts => {
                is_open = matches!(depth, 1 | 2);
                plugin = if depth == 1 { word } else { plugin };
                found.extend(is_open.then_some(Directive {
                    plugin,
                    option: if depth == 2 { word } else { "" },
                    bytes,
                }));
            }
            _ => found.last_mut().filter(|_| is_open).into_iter().for_each(|last| last.bytes.end = bytes.end),
        }
    }
    found
}

/// Each word with the number of its line. Quotes join words, and `#` starts a comment.
fn words(text: &str) -> Vec<(usize, Range<usize>)> {
    let (mut found, mut start, mut line) = (Vec::new(), None, 0);
    let (mut is_quoted, mut is_escaped, mut is_comment) = (false, false, false);
    for (at, character) in text.char_indices().chain([(text.len(), '\n')]) {
        if is_quoted {
            is_quoted = is_escaped || character != '"';
            is_escaped = !is_escaped && character == '\\';
        } else if is_comment || character == '#' || character.is_whitespace() || character == '\u{feff}' {
            found.extend(start.take().map(|start| (line, start..at)));
            is_comment = (is_comment || character == '#') && character != '\n';
            line += usize::from(character == '\n');
        } else if start.is_none() {
            (start, is_quoted) = (Some(at), character == '"');
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<String> {
        directives(text).iter().map(|it| format!("{}/{}: {}", it.plugin, it.option, &text[it.bytes.clone()])).collect()
    }

    #[test]
    fn comments_quotes_and_line_ends_do_not_mislead() {
        let text =
            "a:53,\r\nb:53 { # proxy {\r\n  template IN A {\r\n    answer \"{{ .Name }} #\\\" }\" x\r\n  }\r\n  log }";
        assert_eq!(
            read(text),
            ["template/: template IN A", "template/answer: answer \"{{ .Name }} #\\\" }\" x", "log/: log"]
        );
        assert_eq!(
            read(".:53\ncache {\n keepttl\n}\nloop"),
            ["cache/: cache", "cache/keepttl: keepttl", "loop/: loop"]
        );
        assert_eq!(read("import more\n(common) {\n errors\n}"), ["errors/: errors"]);
    }
}
