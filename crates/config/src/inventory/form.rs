//! Holds an Inventory's tree against its fields and their types.

use kubewright_finding::{Finding, nearest};
use kubewright_yaml::{Node, Path, Value};
use serde_json::{Map, Value as Json, json};

use super::{API_VERSION, KIND};
use crate::{has_placeholder, rule};

#[derive(Clone, Copy)]
enum Form {
    Text,
    OneOf(&'static [&'static str]),
    Port,
    Count,
    Duration,
    /// Permission bits. Their digits are octal, however YAML would read them.
    Mode,
    List(&'static Form),
    Labels,
    /// A list of names and values, or the map of kubeadm's older versions.
    Flags,
    /// The required fields come first, and are counted.
    Fields(usize, &'static [(&'static str, Form)]),
}

use Form::{Fields, Flags, Labels, List, Mode, OneOf, Port, Text};

const ROLE: Form = OneOf(&["control-plane", "worker"]);
const FLAG: Form = Fields(1, &[("name", Text), ("value", Text)]);
const TAINT: Form =
    Fields(2, &[("key", Text), ("effect", OneOf(&["NoSchedule", "PreferNoSchedule", "NoExecute"])), ("value", Text)]);
const SHARED_SSH: [(&str, Form); 5] =
    [("user", Text), ("port", Port), ("proxyJump", Text), ("identityFile", Text), ("configFile", Text)];
const HOST_SSH: Form =
    Fields(0, &[("host", Text), SHARED_SSH[0], SHARED_SSH[1], SHARED_SSH[2], SHARED_SSH[3], SHARED_SSH[4]]);
const HOST: Form = Fields(
    3,
    &[
        ("name", Text),
        ("address", Text),
        ("role", ROLE),
        ("ssh", HOST_SSH),
        ("labels", Labels),
        ("taints", List(&TAINT)),
        ("kubeletExtraArgs", Flags),
        ("kubeletVersion", Text),
        ("patches", Text),
    ],
);
const FILE: Form =
    Fields(2, &[("source", Text), ("path", Text), ("role", ROLE), ("hosts", List(&Text)), ("mode", Mode)]);
const INVENTORY: Form = Fields(
    3,
    &[
        ("apiVersion", OneOf(&[API_VERSION])),
        ("kind", OneOf(&[KIND])),
        ("hosts", List(&HOST)),
        ("ssh", Fields(0, &SHARED_SSH)),
        ("files", List(&FILE)),
        ("patches", Text),
        ("manifests", List(&Text)),
        ("kubelet", Fields(0, &[("binaries", Text), ("repository", Text), ("repositoryKey", Text)])),
        (
            "backup",
            Fields(
                0,
                &[
                    ("every", Form::Duration),
                    ("keep", Form::Count),
                    ("to", Text),
                    ("recipients", List(&Text)),
                    ("credentialsFile", Text),
                ],
            ),
        ),
        ("certificates", Fields(0, &[("renewBefore", Form::Duration)])),
    ],
);

/// The document as the model takes it. What does not fit is reported, and left out.
pub(super) fn read(root: &Node, templated: bool, findings: &mut Vec<Finding>) -> Json {
    Reader { templated, findings }.value(root, INVENTORY, &Path::default()).unwrap_or_default()
}

struct Reader<'a> {
    templated: bool,
    findings: &'a mut Vec<Finding>,
}

impl Reader<'_> {
    fn value(&mut self, node: &Node, form: Form, path: &Path) -> Option<Json> {
        match (form, &node.value) {
            (Text, Value::String(text)) => Some(json!(text)),
            (_, Value::Unknown) => None,
            (_, Value::String(text)) if self.templated && has_placeholder(text) => None,
            (OneOf(allowed), Value::String(text)) if allowed.contains(&text.as_str()) => Some(json!(text)),
            (Port, Value::Int(port)) if (1..=65535).contains(port) => Some(json!(port)),
            (Form::Count, Value::Int(count)) if *count >= 0 => Some(json!(count)),
            (Form::Duration, Value::String(text)) if text.parse::<crate::Duration>().is_ok() => Some(json!(text)),
            (Mode, Value::Int(_) | Value::Float(_) | Value::String(_)) if mode(node).is_some() => {
                Some(json!(mode(node)))
            }
            (List(inner), Value::List(items)) => {
                let each = items.iter().enumerate().filter_map(|(at, item)| self.value(item, *inner, &path.index(at)));
                Some(each.collect())
            }
            (Flags, Value::List(_)) => self.value(node, List(&FLAG), path),
            (Flags, Value::Map(_)) => {
                let Json::Object(flags) = self.value(node, Labels, path)? else { return None };
                Some(flags.into_iter().map(|(name, value)| json!({"name": name, "value": value})).collect())
            }
            (Labels, Value::Map(entries)) => {
                let each = entries.iter().filter_map(|entry| {
                    // A role is a label with no value, and is often written so.
                    let empty = entry.value.is_null().then(|| json!(""));
                    Some((entry.key.clone(), empty.or_else(|| self.value(&entry.value, Text, &path.key(&entry.key)))?))
                });
                Some(each.collect())
            }
            (Fields(required, fields), Value::Map(_)) => Some(self.fields(node, required, fields, path).into()),
            _ => {
                self.findings.push(misfit(node, form, path));
                None
            }
        }
    }

    fn fields(&mut self, node: &Node, required: usize, fields: &[(&str, Form)], path: &Path) -> Map<String, Json> {
        let place = if path.is_root() { "the Inventory".to_owned() } else { format!("`{path}` of the Inventory") };
        let (mut read, mut meant) = (Map::new(), Vec::new());
        for entry in node.entries() {
            match fields.iter().find(|(name, _)| *name == entry.key) {
                Some(_) if entry.value.is_null() => {}
                Some((name, form)) => {
                    read.extend(self.value(&entry.value, *form, &path.key(*name)).map(|it| (entry.key.clone(), it)));
                }
                None if self.templated && has_placeholder(&entry.key) => meant.extend(fields.iter().map(|it| it.0)),
                None => {
                    let names = || fields.iter().map(|(name, _)| *name);
                    let near = nearest(&entry.key, names());
                    let all = || format!("its fields are {}", Vec::from_iter(names()).join(", "));
                    let message = format!("{place} has no field `{}`", entry.key);
                    let finding = Finding::error(rule::UNKNOWN_FIELD, entry.key_span.clone(), message);
                    self.findings.push(finding.help(near.map_or_else(all, |name| format!("write `{name}`"))));
                    meant.extend(near);
                }
            }
        }
        let start = node.entries().first().map_or(&node.span, |entry| &entry.key_span);
        let is_missing = |name: &&str| node.get(name).is_none_or(Node::is_null) && !meant.contains(name);
        for name in fields.iter().take(required).map(|(name, _)| *name).filter(is_missing) {
            self.findings.push(Finding::error(rule::INVENTORY, start.clone(), format!("{place} lacks `{name}`")));
        }
        read
    }
}

fn mode(node: &Node) -> Option<u32> {
    let digits = node.as_str().unwrap_or(node.span.text()).trim_start_matches("0o");
    u32::from_str_radix(digits, 8).ok().filter(|mode| (0o400..=0o777).contains(mode))
}

fn misfit(node: &Node, form: Form, path: &Path) -> Finding {
    let wanted = match form {
        Text => "a string".to_owned(),
        OneOf(allowed) => allowed.join(" or "),
        Port => "a number from 1 to 65535".to_owned(),
        Form::Count => "a whole number".to_owned(),
        Form::Duration => "a duration in hours, minutes or seconds, such as 24h".to_owned(),
        Mode => "permission bits in octal, such as 0644".to_owned(),
        List(_) | Flags => "a list".to_owned(),
        Labels | Fields(..) => "a map".to_owned(),
    };
    let rule = if matches!(form, OneOf(_)) { rule::INVENTORY } else { rule::WRONG_TYPE };
    let finding = Finding::error(rule, node.span.clone(), format!("`{path}` of the Inventory must be {wanted}"));
    match (form, &node.value) {
        (Text, Value::Int(_) | Value::Float(_) | Value::Bool(_)) => finding.help("put it in quotes"),
        (Port | Form::Count, Value::String(_)) => finding.help("take the quotes off"),
        (List(_), _) => finding.help("start each item with `- `"),
        _ => finding,
    }
}
