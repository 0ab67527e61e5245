//! Kubernetes' dialect of JSONPath, which is a template language and predates RFC 9535.

mod parse;

use std::cmp::Ordering;

use serde_json::Value;

use parse::{Part, Step};

/// A template such as `{range .items[*]}{.name}{"\n"}{end}`.
#[derive(Clone, Debug)]
pub struct Template(Vec<Part>);

/// What one action or one run of text gave.
pub type Matches<'a> = Vec<&'a Value>;

impl Template {
    pub fn parse(text: &str) -> Result<Self, String> {
        parse::template(text).map(Self)
    }

    /// The matches of each part, in order. Unless `lenient`, a key that matches nothing is an error.
    pub fn find<'a>(&'a self, root: &'a Value, lenient: bool) -> Result<Vec<Matches<'a>>, String> {
        expand(&self.0, root, lenient)
    }
}

/// Matches as text: strings bare, everything else as JSON, with spaces between them.
pub fn to_text(matches: &Matches) -> String {
    let words = matches.iter().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    words.collect::<Vec<_>>().join(" ")
}

fn expand<'a>(parts: &'a [Part], value: &'a Value, lenient: bool) -> Result<Vec<Matches<'a>>, String> {
    let mut found = Vec::new();
    for part in parts {
        match part {
            Part::Print(path) => found.push(follow(path, value, lenient)?),
            Part::Range(path, body) => {
                for item in follow(path, value, lenient)? {
                    found.extend(expand(body, item, lenient)?);
                }
            }
        }
    }
    Ok(found)
}

fn follow<'a>(path: &'a [Step], start: &'a Value, lenient: bool) -> Result<Matches<'a>, String> {
    path.iter().try_fold(vec![start], |values, step| take(step, &values, lenient))
}

fn take<'a>(step: &'a Step, values: &[&'a Value], lenient: bool) -> Result<Matches<'a>, String> {
    let mut next = Vec::new();
    match step {
        Step::Literal(literal) => next.push(literal),
        Step::Field(name) => {
            next.extend(values.iter().filter_map(|value| value.get(name)));
            if next.is_empty() && !values.is_empty() && !lenient {
                return Err(format!("{name} is not found"));
            }
        }
        Step::Children => next.extend(values.iter().flat_map(|value| children(value))),
        Step::Descendants => values.iter().for_each(|value| descend(value, &mut next)),
        Step::Union(steps) => {
            for step in steps {
                next.extend(take(step, values, lenient)?);
            }
        }
        &Step::Index(index) => {
            for list in lists(values)? {
                next.push(list.get(offset(index, list)?).ok_or_else(|| out_of_bounds(index, list))?);
            }
        }
        &Step::Slice { start, end, stride } => {
            for list in lists(values)? {
                let last = end.map_or(Ok(list.len()), |end| offset(end, list))?;
                let slice = list.get(offset(start, list)?..last).ok_or_else(|| out_of_bounds(start, list))?;
                next.extend(slice.iter().step_by(stride.get()));
            }
        }
        Step::Filter { left, test } => {
            for item in lists(values)?.into_iter().flatten() {
                let Some(left) = follow(left, item, lenient || test.is_none())?.pop() else { continue };
                let passes = match test {
                    None => true,
                    Some((accepted, right)) => match follow(right, item, lenient)?.pop() {
                        Some(right) => accepted.contains(&compare(left, right)?),
                        None => false,
                    },
                };
                next.extend(passes.then_some(item));
            }
        }
    }
    Ok(next)
}

fn children(value: &Value) -> Matches<'_> {
    match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => Vec::new(),
    }
}

fn descend<'a>(value: &'a Value, found: &mut Matches<'a>) {
    let children = children(value);
    found.extend((!children.is_empty()).then_some(value));
    children.into_iter().for_each(|child| descend(child, found));
}

fn lists<'a>(values: &[&'a Value]) -> Result<Vec<&'a [Value]>, String> {
    let list = |value: &&'a Value| value.as_array().map(Vec::as_slice).ok_or("only a list can be indexed or filtered");
    Ok(values.iter().filter(|value| !value.is_null()).map(list).collect::<Result<_, _>>()?)
}

/// A negative index counts from the end.
fn offset(index: isize, list: &[Value]) -> Result<usize, String> {
    let offset = usize::try_from(index).ok().or_else(|| list.len().checked_add_signed(index));
    offset.filter(|offset| *offset <= list.len()).ok_or_else(|| out_of_bounds(index, list))
}

fn out_of_bounds(index: isize, list: &[Value]) -> String {
    format!("array index out of bounds: index {index}, length {}", list.len())
}

fn compare(left: &Value, right: &Value) -> Result<Ordering, String> {
    let order = match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64().partial_cmp(&right.as_f64()),
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        _ => None,
    };
    order.ok_or_else(|| "a filter compares values of different types".to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn run(template: &str, lenient: bool) -> Result<String, String> {
        let data = json!({"kind": "K", "a.b": 1, "list": [
            {"name": "x", "left": 5, "old": true}, {"name": "y, ]}", "left": 50, "ca": "c"}, {"name": "z", "left": 500},
        ]});
        Ok(Template::parse(template)?.find(&data, lenient)?.iter().map(to_text).collect())
    }

    #[test]
    fn templates_give_what_kubectl_gives() {
        for (template, expected) in [
            ("kind: {.kind}!", "kind: K!"),
            (r"{$['kind']}{.a\.b}{.absent}", "K1"),
            ("{.list[*].left}|{.list[-1].name}|{.list[0:3:2].name}|{.list[:-2].name}", "5 50 500|z|x z|x"),
            ("{.list[0,2].name} {.list[0]['name', 'left']} {..ca}", "x z x 5 c"),
            ("{.list[?(@.left<50.0)]}", r#"{"left":5,"name":"x","old":true}"#),
            ("{.list[?(@.left >= 50)].left} {.list[?(@.ca)].left} {.list[?(@.old==true)].name}", "50 500 50 x"),
            (r#"{.list[?(@.name=="y, ]}")].left} {.list[?(@.name!='x')].left}"#, "50 50 500"),
            (r#"{range .list[*]}{.left}{"\n"}{end}{.kind}"#, "5\n50\n500\nK"),
            ("{range .list[:2]}{range .left}<{@}>{end}{end}", "<5><50>"),
        ] {
            assert_eq!(run(template, true).as_deref(), Ok(expected), "{template}");
        }
    }

    #[test]
    fn mistakes_are_errors() {
        let deep = "{range .list}".repeat(10_000);
        let mistakes =
            ["{.kind", "{end}", "{kind}", "{.list[3]}", "{.list[::0]}", "{.kind[0]}", "{.list[?(@.name<1)]}"];
        for template in mistakes.into_iter().chain([deep.as_str(), "{.absent}"]) {
            assert!(run(template, false).is_err(), "{template}");
        }
    }
}
