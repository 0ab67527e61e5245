//! Secrets in a document, where order and style play no part.

use kubewright_yaml::{Node, Value};

use crate::words;

/// What the way to a value says of it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Place {
    /// The key, flag or variable that it is given to.
    name: String,
    /// It is free text for another program.
    pub is_opaque: bool,
}

impl Place {
    pub fn at<'a>(keys: impl Iterator<Item = &'a str>) -> Self {
        keys.fold(Self::default(), |place, key| place.child(key))
    }

    fn child(&self, name: &str) -> Self {
        Self { name: name.to_owned(), is_opaque: self.is_opaque || words::is_opaque(&self.name) }
    }
}

/// Visits every scalar below `node`, and says whether its name or place makes all of it a secret.
pub(crate) fn scalars(node: &mut Node, place: &Place, visit: &mut dyn FnMut(&mut Node, bool)) {
    let field = |key| node.get(key).and_then(Node::as_str).map(str::to_owned);
    let (name, pointer, is_secret_object) = (field("name"), field("path"), field("kind").as_deref() == Some("Secret"));
    let is_secret = |text: &str| {
        (place.is_opaque && !text.is_empty() && !words::is_placeholder(text)) || words::is_secret(&place.name, text)
    };
    let is_secret = match &mut node.value {
        Value::List(items) => return list(items, place, visit),
        Value::Map(entries) => {
            for entry in entries {
                let inner = match (entry.key.as_str(), &name, &pointer) {
                    ("name" | "valueFrom", ..) => Place::default(),
                    ("value", Some(name), _) => place.child(&format!("--{name}")),
                    // A JSON patch's operation. The path may end in a list's index, or in a variable's name.
                    ("value", _, Some(pointer)) if !pointer.ends_with("/name") => {
                        Place::at(pointer.split('/').filter(|key| *key != "-" && key.parse::<u32>().is_err()))
                    }
                    ("data" | "stringData", ..) if is_secret_object => {
                        secret_data(&mut entry.value, visit);
                        continue;
                    }
                    (key, ..) => place.child(key),
                };
                scalars(&mut entry.value, &inner, visit);
            }
            return;
        }
        Value::String(text) => is_secret(text),
        Value::Int(_) | Value::Float(_) => is_secret("0"),
        Value::Null | Value::Bool(_) | Value::Unknown => false,
    };
    visit(node, is_secret);
}

/// In a command, the word after a flag may be that flag's value.
fn list(items: &mut [Node], place: &Place, visit: &mut dyn FnMut(&mut Node, bool)) {
    let mut flag = None::<String>;
    for item in items {
        let own_flag = item.as_str().filter(|word| word.starts_with('-')).map(str::to_owned);
        let name = flag.as_deref().filter(|_| own_flag.is_none()).unwrap_or(&place.name);
        scalars(item, &place.child(name), visit);
        flag = own_flag.filter(|flag| !flag.contains('='));
    }
}

/// A value of several lines is a file, whose own keys say what is secret in it.
fn secret_data(data: &mut Node, visit: &mut dyn FnMut(&mut Node, bool)) {
    scalars(data, &Place::default(), &mut |node, is_secret| {
        let is_one_line = node.as_str().is_some_and(|text| !text.trim().contains('\n') && !words::is_placeholder(text));
        visit(node, is_secret || is_one_line);
    });
}
