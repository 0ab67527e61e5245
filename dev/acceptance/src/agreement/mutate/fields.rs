//! Mutations of one field of a document.

use kubewright_catalog::{Release, Schema, Shape};
use serde_json::{Value, json};

use super::super::dice::Dice;
use super::values;

/// How far a walk goes into what a document leaves out.
const UNWRITTEN_LEVELS: usize = 3;

#[derive(Clone)]
enum Step {
    Key(String),
    Item(usize),
}

/// A place in one document, written or not.
#[derive(Clone)]
pub(super) struct Place {
    /// The kind and the path, without indices or a map's keys. It is the same for one field in every document.
    pub name: String,
    path: Vec<Step>,
    schema: Option<Schema>,
    pub written: Value,
}

/// Every place that the document's type has. Where the catalogue has no type, those that are written.
pub(super) fn places(release: Release, document: &Value) -> Vec<Place> {
    let root = Place { name: String::new(), path: Vec::new(), schema: None, written: document.clone() };
    let mut all = Vec::new();
    root.walk(release, UNWRITTEN_LEVELS, &mut all);
    all
}

impl Place {
    fn walk(mut self, release: Release, levels: usize, all: &mut Vec<Self>) {
        let header = |key: &str| self.written[key].as_str().unwrap_or_default().to_owned();
        let (api_version, kind) = (header("apiVersion"), header("kind"));
        self.schema = release.schema(&api_version, &kind).or(self.schema);
        if !kind.is_empty() {
            self.name = format!("{api_version} {kind}");
        }
        let Some(levels) = levels.checked_sub(usize::from(self.written.is_null())) else { return };
        if !self.path.is_empty() {
            all.push(self.clone());
        }
        self.children().into_iter().for_each(|child| child.walk(release, levels, all));
    }

    fn children(&self) -> Vec<Self> {
        let child = |step: Step, name: &str, schema| {
            let written = match &step {
                Step::Key(key) => &self.written[key],
                Step::Item(index) => &self.written[index],
            };
            let path = self.path.iter().cloned().chain([step]).collect();
            Self { name: format!("{}.{name}", self.name), path, schema, written: written.clone() }
        };
        let keys = || self.written.as_object().into_iter().flat_map(|map| map.keys());
        let items = self.written.as_array().map_or(0, Vec::len);
        match self.schema.map(|schema| schema.shape()) {
            Some(Shape::Struct) => {
                let fields = self.schema.iter().flat_map(Schema::fields).filter(|field| field.name != "metadata");
                fields.map(|field| child(Step::Key(field.name.into()), field.name, Some(field.schema))).collect()
            }
            Some(Shape::List(item)) => (0..items.max(1)).map(|at| child(Step::Item(at), "[]", Some(item))).collect(),
            Some(Shape::Map(value)) => keys().map(|key| child(Step::Key(key.clone()), "{}", Some(value))).collect(),
            _ => {
                let entries = keys().map(|key| child(Step::Key(key.clone()), key, None));
                entries.chain((0..items).map(|at| child(Step::Item(at), "[]", None))).collect()
            }
        }
    }

    /// Its name, with what a mutated document has here.
    pub(super) fn describe(&self, document: &Value) -> String {
        let step = |value: &Value, step: &Step| match step {
            Step::Key(key) => value[key].clone(),
            Step::Item(at) => value[at].clone(),
        };
        match self.path.iter().fold(document.clone(), |value, next| step(&value, next)) {
            Value::Null => format!("{} is gone or misspelt", self.name),
            value if value == self.written => format!("{} is repeated", self.name),
            value => format!("{}: {value}", self.name),
        }
    }

    /// Sets, removes, misspells or repeats what is here. `valid` is what other documents have in this place, and
    /// `gates` are the component's.
    pub(super) fn mutate(&self, dice: &mut Dice, document: &mut Value, valid: &[String], gates: &[&str]) {
        let Some((last, above)) = self.path.split_last() else { return };
        let parent = above.iter().fold(document, enter);
        let is_leaf = !self.written.is_object() && !self.written.is_array();
        let changes_structure = !self.written.is_null() && dice.chance(if is_leaf { 20 } else { 70 });
        match (last, parent) {
            (Step::Key(key), Value::Object(map)) if changes_structure => {
                map.remove(key);
                if dice.chance(if self.name.ends_with("{}") { 70 } else { 25 }) {
                    map.insert(values::slip(dice, key), self.written.clone());
                }
            }
            (Step::Item(at), Value::Array(items)) if changes_structure => match dice.chance(50) {
                true => drop(items.remove(*at)),
                false => items.push(self.written.clone()),
            },
            (_, parent) if self.name.ends_with(".featureGates") => {
                *enter(parent, last) = json!({dice.pick(gates): dice.chance(50)});
            }
            (_, parent) => *enter(parent, last) = self.value(dice, self.schema, valid),
        }
    }

    fn value(&self, dice: &mut Dice, schema: Option<Schema>, valid: &[String]) -> Value {
        if dice.chance(8) {
            return dice.pick(&[json!("abc"), json!(7), json!(1.5), json!(true), json!([]), json!(["abc"]), json!({})]);
        }
        let names_file = ["File", "Path", "Dir", "directory"].iter().any(|end| self.name.ends_with(end));
        match (schema.map(|schema| schema.shape()), &self.written) {
            (Some(Shape::Bool), _) | (None, Value::Bool(_)) => json!(dice.chance(50)),
            (Some(Shape::Int { .. } | Shape::Uint { .. }), _) | (None, Value::Number(_)) => {
                json!(values::integer(dice))
            }
            (Some(Shape::Float), _) => json!(values::fraction(dice)),
            (Some(Shape::Duration | Shape::DurationOrInt), _) => json!(values::duration(dice)),
            (Some(Shape::List(item)), _) => (0..dice.below(3)).map(|_| self.value(dice, Some(item), valid)).collect(),
            (Some(Shape::Map(value)), _) => json!({values::text(dice): self.value(dice, Some(value), valid)}),
            (Some(Shape::Struct | Shape::Any), _) | (None, Value::Object(_)) => json!({}),
            (None, Value::Array(_)) => json!([]),
            _ if names_file && dice.chance(70) => json!(values::path(dice)),
            _ => json!(values::text_like(dice, valid)),
        }
    }
}

/// The value one step down, which is made if it is not written.
fn enter<'a>(parent: &'a mut Value, step: &Step) -> &'a mut Value {
    match step {
        Step::Key(key) => &mut parent[key],
        Step::Item(at) => {
            if parent.get(at).is_none() {
                *parent = json!([null]);
            }
            &mut parent[at]
        }
    }
}
