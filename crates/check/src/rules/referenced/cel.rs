//! As much of CEL as finds a slip of the keyboard: the order of tokens, and the names of variables. Types are not checked.

use crate::rules::refusal::{Field, TRIED};

/// Names that need no declaration: constants, types, and the prefixes of Kubernetes' libraries.
const BUILT_IN: &str = "true false null bool bytes double dyn int list map null_type optional_type string type uint \
                        google kubernetes base64 cel cidr format ip lists math optional regex semver sets strings url";
const OPERATORS: [&str; 14] = ["&&", "||", "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", ":"];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Token<'a> {
    Name(&'a str),
    Literal,
    Mark(&'a str),
}

/// Refuses an expression that cannot compile where `variable` is all that is declared.
pub(super) fn expression(field: &Field<'_>, variable: &str) {
    if let Some(problem) = Some(field.text()).filter(|text| !text.is_empty()).and_then(|text| fault(text, variable))
        && field.is_at(TRIED)
    {
        field.refuse(format!("is not valid CEL: {problem}"), format!("write an expression on `{variable}`"));
    }
}

fn fault(text: &str, variable: &str) -> Option<String> {
    let tokens = match tokens(text) {
        Ok(tokens) => tokens,
        Err(problem) => return Some(problem),
    };
    misplaced(&tokens).or_else(|| undeclared(&tokens, variable).map(|name| format!("`{name}` is not declared")))
}

fn tokens(text: &str) -> Result<Vec<Token<'_>>, String> {
    let (mut rest, mut tokens) = (text.trim_start(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let word = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        let after_word = rest.strip_prefix(word).unwrap_or(rest);
        let is_prefix = word.len() <= 2 && word.chars().all(|c| "rRbB".contains(c));
        let (token, after) = if let Some(comment) = rest.strip_prefix("//") {
            (None, comment.split_once('\n').map_or("", |(_, after)| after))
        } else if is_prefix && after_word.starts_with(['"', '\'', '`']) {
            let token = if first == '`' { Token::Name("") } else { Token::Literal };
            (Some(token), after_string(after_word, word.contains(['r', 'R'])).ok_or("a string is not closed")?)
        } else if first.is_ascii_digit() {
            (Some(Token::Literal), rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '.'))
        } else if !word.is_empty() {
            (Some(if word == "in" { Token::Mark("==") } else { Token::Name(word) }), after_word)
        } else {
            let marks = OPERATORS.into_iter().chain(["(", ")", "[", "]", "{", "}", ",", ".", "?", "!"]);
            let mut found = marks.filter_map(|mark| Some((Some(Token::Mark(mark)), rest.strip_prefix(mark)?)));
            found.next().ok_or_else(|| format!("`{first}` is no operator"))?
        };
        tokens.extend(token);
        rest = after.trim_start();
    }
    Ok(tokens)
}

/// What follows the string that `text` starts with.
fn after_string(text: &str, is_raw: bool) -> Option<&str> {
    let quote = ["\"\"\"", "'''", "\"", "'", "`"].into_iter().find(|quote| text.starts_with(quote))?;
    let mut rest = text.strip_prefix(quote)?.chars();
    loop {
        if let Some(after) = rest.as_str().strip_prefix(quote) {
            return Some(after);
        }
        if rest.next()? == '\\' && !is_raw {
            rest.next();
        }
    }
}

/// Values and operators must alternate, and brackets match.
fn misplaced(tokens: &[Token<'_>]) -> Option<String> {
    let (mut open, mut after_value, mut previous) = (Vec::new(), false, Token::Literal);
    for token in tokens.iter().copied() {
        let follows = |marks: &[&str]| matches!(previous, Token::Mark(mark) if marks.contains(&mark));
        let (fits, is_value) = match token {
            Token::Name(_) | Token::Literal => (!after_value, true),
            Token::Mark(mark @ ("(" | "[" | "{")) => {
                open.push(mark);
                (true, false)
            }
            Token::Mark(mark @ (")" | "]" | "}")) => {
                let is_pair =
                    open.pop().is_some_and(|start| ["()", "[]", "{}"].contains(&[start, mark].concat().as_str()));
                (is_pair && (after_value || follows(&["(", "[", "{", ","])), true)
            }
            Token::Mark(",") => (after_value && !open.is_empty(), false),
            Token::Mark("?") => (after_value || follows(&[".", "[", "{", ","]), false),
            Token::Mark("-" | ".") => (true, false),
            Token::Mark("!") => (!after_value, false),
            Token::Mark(_) => (after_value, false),
        };
        if !fits {
            return Some(match token {
                Token::Name(text) | Token::Mark(text) => format!("`{text}` cannot stand there"),
                Token::Literal => "an operator is missing".to_owned(),
            });
        }
        (after_value, previous) = (is_value, token);
    }
    (!open.is_empty() || !after_value).then(|| "it ends too soon".to_owned())
}

/// A name that is no field or function, and that no macro such as `exists(name, ...)` can have bound.
fn undeclared<'a>(tokens: &[Token<'a>], variable: &str) -> Option<&'a str> {
    let padded = [&[Token::Literal, Token::Literal], tokens, &[Token::Literal]].concat();
    let bound = padded.windows(3).filter_map(|three| match three {
        [Token::Mark("(" | ","), Token::Name(name), Token::Mark(",")] => Some(*name),
        _ => None,
    });
    let known: std::collections::HashSet<_> = bound.chain(BUILT_IN.split(' ')).chain([variable]).collect();
    padded.windows(4).find_map(|four| match four {
        [_, Token::Mark("."), ..] | [Token::Mark("."), Token::Mark("?"), ..] | [.., Token::Mark("(")] => None,
        [_, _, Token::Name(name), _] => Some(*name).filter(|name| !known.contains(name)),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::fault;

    #[test]
    fn sound_expressions_pass() {
        for text in [
            "claims.?email_verified.orValue(true) == true",
            "claims.groups.exists(g, g.startsWith(r'a\\')) ? 'a:' + claims.sub : \"b\\\"\" // why",
            "!('a' in claims.roles) && -claims.n < 1.5e-3 && has(claims.a) && claims[?'a'].hasValue()",
            "sets.contains(dyn(claims.a), ['x', 'y',]) || {'a': 1}.all(k, v, v > size(k)) || type(claims.a) == string",
        ] {
            assert_eq!(fault(text, "claims"), None, "{text}");
        }
    }

    #[test]
    fn slips_are_found() {
        for text in
            ["claim.sub", "claims.a = 1", "claims.a and claims.b", "claims.a == 'b", "has(claims.a", "claims.", " "]
        {
            assert!(fault(text, "claims").is_some(), "{text}");
        }
    }
}
