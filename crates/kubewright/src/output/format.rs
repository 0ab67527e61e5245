//! kubeadm's `--output`: one object as text, JSON, YAML or through a JSONPath template.

use std::fs::File;

use anyhow::{Context, Result, anyhow, bail};
use kubewright_host::disk;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::jsonpath::{self, Template};

/// The `apiVersion` of the objects that kubeadm prints.
pub const OUTPUT_API: &str = "output.kubeadm.k8s.io/v1alpha3";

const STYLES: &str = "text, json, yaml, jsonpath=TEMPLATE, jsonpath-as-json=TEMPLATE or jsonpath-file=FILE";

/// The flags that choose how an object is printed.
#[derive(clap::Args)]
pub struct Format {
    #[arg(short, long, alias = "experimental-output", value_name = "FORMAT", default_value = "text")]
    #[arg(value_parser = Style::parse, help = STYLES)]
    output: Style,
    /// With false, a key that a template does not find is an error
    #[arg(long)]
    allow_missing_template_keys: Option<bool>,
    /// Keep managedFields, of which these objects have none
    #[arg(long)]
    show_managed_fields: bool,
}

#[derive(Clone)]
enum Style {
    Text,
    Json,
    Yaml,
    JsonPath(Template),
    JsonPathAsJson(Template),
}

impl Format {
    /// The names of these flags, which may stand beside `--config`.
    pub const FLAGS: [&str; 3] = ["output", "allow-missing-template-keys", "show-managed-fields"];

    /// Whether the output is for people.
    pub fn is_text(&self) -> bool {
        matches!(self.output, Style::Text)
    }

    /// `object` in the chosen format. `text` gives the form for people.
    pub fn render(&self, object: &impl Serialize, text: impl FnOnce() -> String) -> Result<String> {
        let (template, as_json) = match &self.output {
            Style::Text => return Ok(text()),
            Style::Json => return json(object),
            Style::Yaml => return Ok(kubewright_yaml::to_yaml(object)?),
            Style::JsonPath(template) => (template, false),
            Style::JsonPathAsJson(template) => (template, true),
        };
        let value = serde_json::to_value(object)?;
        let found = template
            .find(&value, self.allow_missing_template_keys.unwrap_or(true))
            .map_err(|reason| anyhow!("the JSONPath template does not fit the output: {reason}"))?;
        found.iter().map(|matches| if as_json { json(matches) } else { Ok(jsonpath::to_text(matches)) }).collect()
    }

    /// Several objects one after the other, as kubeadm prints a list. `text` gives the form of them all.
    pub fn render_each(&self, objects: &[impl Serialize], text: impl FnOnce() -> String) -> Result<String> {
        if self.is_text() {
            return Ok(text());
        }
        let each = objects.iter().map(|object| self.render(object, String::new)).collect::<Result<Vec<_>>>()?;
        Ok(each.join(if matches!(self.output, Style::Yaml) { "---\n" } else { "" }))
    }
}

impl Style {
    fn parse(text: &str) -> Result<Self> {
        let template = |text: &str| Template::parse(text).map_err(|reason| anyhow!("bad JSONPath template: {reason}"));
        Ok(match text.split_once('=').unwrap_or((text, "")) {
            ("text" | "", "") => Self::Text,
            ("json", "") => Self::Json,
            ("yaml", "") => Self::Yaml,
            (name @ ("go-template" | "go-template-file" | "template" | "templatefile"), _) => {
                bail!(
                    "{name} needs Go's template engine, which kubewright does not have; use jsonpath=TEMPLATE or json"
                )
            }
            (_, "") => bail!("write {STYLES}"),
            ("jsonpath", text) => Self::JsonPath(template(text)?),
            ("jsonpath-as-json", text) => Self::JsonPathAsJson(template(text)?),
            ("jsonpath-file", path) => {
                // It may be the shell's `<(command)`, so any kind of file is opened.
                let bytes = File::open(path).and_then(|file| disk::read_stream(file, disk::MAX_FILE_SIZE));
                let bytes = bytes.map_err(|cause| anyhow!("cannot read {path}: {cause}"))?;
                Self::JsonPath(template(str::from_utf8(&bytes).with_context(|| format!("{path} is not UTF-8 text"))?)?)
            }
            _ => bail!("write {STYLES}"),
        })
    }
}

fn json(object: &impl Serialize) -> Result<String> {
    let mut bytes = Vec::new();
    object.serialize(&mut Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(b"    ")))?;
    Ok(String::from_utf8(bytes)? + "\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn each(style: &str) -> Result<String> {
        let format =
            Format { output: Style::parse(style)?, allow_missing_template_keys: None, show_managed_fields: false };
        format.render_each(&[json!({"a": 1}), json!({"a": 2})], || "table".to_owned())
    }

    #[test]
    fn a_list_is_printed_object_by_object() {
        assert_eq!(each("text").unwrap(), "table");
        assert_eq!(each("yaml").unwrap(), "a: 1\n---\na: 2\n");
        assert_eq!(each("json").unwrap(), "{\n    \"a\": 1\n}\n{\n    \"a\": 2\n}\n");
        assert_eq!(each("jsonpath={.a}={.b},").unwrap(), "1=,2=,");
    }

    #[test]
    fn a_template_file_is_read_only_up_to_the_limit() {
        let error = each("jsonpath-file=/dev/zero").unwrap_err();
        assert_eq!(error.to_string(), "cannot read /dev/zero: it is larger than the limit of 16 MiB");
    }

    #[test]
    fn go_templates_are_refused_by_name() {
        assert!(each("go-template={{.a}}").unwrap_err().to_string().starts_with("go-template needs"));
    }
}
