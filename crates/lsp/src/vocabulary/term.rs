//! The names that may be written at a place, each with what there is to say about it.

use kubewright_catalog::{Component, Flag, FlagType, Gate, NameList, PathRole, Release, Shape, Stage};
use kubewright_config::shape;

use super::descriptions::Description;
use super::{Form, Header, Meaning, Slot};

/// A name that may be written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Term {
    pub(crate) name: &'static str,
    pub(crate) category: Category,
    /// A few words to stand beside the name.
    pub(crate) detail: String,
    /// Markdown, which may be empty.
    pub(crate) description: String,
    /// It is on its way out, or can no longer be changed.
    pub(crate) is_discouraged: bool,
    /// The release was not measured, and is only thought to have it.
    pub(crate) is_guessed: bool,
    /// For a name that is switched on or off, the setting that someone who names it most likely wants.
    pub(crate) switch: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Category {
    /// A key whose value follows on its line.
    Field,
    /// A key whose value is a mapping or a list.
    Section,
    Flag,
    Gate,
    #[default]
    Choice,
}

/// The flags that take comma lists of the catalogue's names.
const NAME_LISTS: [(&str, NameList); 6] = [
    ("enable-admission-plugins", NameList::AdmissionPlugins),
    ("disable-admission-plugins", NameList::AdmissionPlugins),
    ("controllers", NameList::Controllers),
    ("runtime-config", NameList::ApiVersions),
    ("tls-cipher-suites", NameList::CipherSuites),
    ("cipher-suites", NameList::CipherSuites),
];

const FEATURE_GATES: &str = "feature-gates";

impl Slot {
    /// The keys of a mapping.
    pub(crate) fn keys(&self) -> Vec<Term> {
        match (self.meaning, self.fields()) {
            (Meaning::Flags(component), fields) if fields.is_empty() => Term::flags(self.release, component),
            (Meaning::Gates(component), _) => Term::gates(self.release, component),
            (_, fields) => fields.iter().map(|(name, field)| field.as_field(name)).collect(),
        }
    }

    /// The values of a scalar, or the members of [its comma list](Self::is_comma_list).
    pub(crate) fn values(&self) -> Vec<Term> {
        let release = self.release;
        match (self.meaning, self.form()) {
            (_, Form::Mapping | Form::List(_)) => Vec::new(),
            (_, Form::Scalar(Shape::Bool)) => Term::booleans(),
            (Meaning::FlagName(component), _) => Term::flags(release, component),
            (Meaning::Names(list), _) => Term::names(release, list),
            (Meaning::Phases(workflow), _) => {
                Term::choices(release.phases(workflow), &format!("phase of {}", workflow.command()))
            }
            (Meaning::FlagValue(component, flag), _) => match name_list(flag) {
                Some(list) => Term::names(release, list),
                None if flag.name == FEATURE_GATES => Term::gates(release, component),
                None if flag.value_type == FlagType::Bool => Term::booleans(),
                None => Term::choices(of_flag(component, flag).choices(release.minor()), ""),
            },
            _ => Term::choices(self.description().choices(release.minor()), ""),
        }
    }

    pub(crate) fn is_comma_list(&self) -> bool {
        let Meaning::FlagValue(_, flag) = self.meaning else { return false };
        flag.name == FEATURE_GATES || name_list(flag).is_some() || flag.value_type == FlagType::List
    }

    pub(super) fn description(&self) -> Description {
        Description::find(self.header.sections(), &self.path)
    }

    /// Itself, as the key `name` of its mapping.
    pub(crate) fn as_field(&self, name: &'static str) -> Term {
        let (category, detail) = match self.form() {
            Form::Mapping => (Category::Section, "a map".to_owned()),
            Form::List(_) => (Category::Section, "a list".to_owned()),
            Form::Scalar(Shape::Any) => (Category::Field, String::new()),
            Form::Scalar(scalar) => (Category::Field, shape::describe(scalar)),
        };
        let mut description = sentences(self.description(), self.release);
        description.extend(self.default().map(|default| format!("The default is `{default}`.")));
        Term { name, category, detail, description: description.join(" "), ..Term::default() }
    }

    fn default(&self) -> Option<String> {
        let defaults = self.header.defaults()?;
        let default = self.path.split('.').skip(1).try_fold(&defaults, |value, key| value.get(key))?;
        default.as_str().map(str::to_owned).or_else(|| default.as_number().map(ToString::to_string))
    }
}

impl Term {
    pub(crate) fn booleans() -> Vec<Self> {
        Self::choices(["true", "false"], "")
    }

    pub(crate) fn kind(header: Header) -> Self {
        let description = Description::find(&["kinds"], header.kind).text().to_owned();
        Self { name: header.kind, description, ..Self::default() }
    }

    pub(crate) fn choices(names: impl IntoIterator<Item = &'static str>, detail: &str) -> Vec<Self> {
        names.into_iter().map(|name| Self { name, detail: detail.to_owned(), ..Self::default() }).collect()
    }

    fn flags(release: Release, component: Component) -> Vec<Self> {
        let term = |flag: Flag| {
            let mut description = sentences(of_flag(component, flag), release);
            description.extend(flag.path.map(|path| format!("It names {}.", path_role(path.role))));
            description.extend(flag.deprecated.then(|| "It is deprecated.".to_owned()));
            Self {
                name: flag.name,
                category: Category::Flag,
                detail: format!("flag of {}{}", title(release, component), flag_type(flag.value_type)),
                description: description.join(" "),
                is_discouraged: flag.deprecated,
                is_guessed: flag.guessed,
                switch: None,
            }
        };
        release.flags(component).map(term).collect()
    }

    fn gates(release: Release, component: Component) -> Vec<Self> {
        let term = |gate: Gate| {
            let stage = match gate.stage {
                Stage::Alpha => "alpha",
                Stage::Beta => "beta",
                Stage::Stable => "stable",
                Stage::Deprecated => "deprecated",
            };
            let setting = if gate.default { "on" } else { "off" };
            let setting = if gate.locked { format!("locked {setting}") } else { format!("{setting} by default") };
            Self {
                name: gate.name,
                category: Category::Gate,
                detail: format!("feature gate of {}: {stage}, {setting}", title(release, component)),
                description: Description::find(&["feature gates"], gate.name).text().to_owned(),
                is_discouraged: gate.locked || gate.stage == Stage::Deprecated,
                is_guessed: gate.guessed,
                switch: Some(gate.default == gate.locked),
            }
        };
        release.gates(component).map(term).collect()
    }

    fn names(release: Release, list: NameList) -> Vec<Self> {
        let (noun, has_default) = match list {
            NameList::AdmissionPlugins => ("admission plugin", true),
            NameList::Controllers => ("controller", true),
            NameList::ApiVersions => ("API version", false),
            NameList::CipherSuites => ("cipher suite", false),
        };
        let terms = release.names(list).map(|member| {
            let default = if member.off_by_default { ": off by default" } else { ": on by default" };
            Self {
                name: member.name,
                detail: format!("{noun} of {}{}", release.minor(), if has_default { default } else { "" }),
                description: Description::find(&[noun], member.name).text().to_owned(),
                is_guessed: member.guessed,
                switch: (list == NameList::ApiVersions).then_some(true),
                ..Self::default()
            }
        });
        terms.collect()
    }
}

fn name_list(flag: Flag) -> Option<NameList> {
    NAME_LISTS.iter().find(|(name, _)| *name == flag.name).map(|(_, list)| *list)
}

fn of_flag(component: Component, flag: Flag) -> Description {
    let shared = if component == Component::Etcd { "" } else { "shared flags" };
    Description::find(&[component.name(), shared], flag.name)
}

fn sentences(description: Description, release: Release) -> Vec<String> {
    let choices = description.choices(release.minor());
    let choices = (!choices.is_empty()).then(|| format!("Values: `{}`.", choices.join("`, `")));
    Some(description.text().to_owned()).filter(|text| !text.is_empty()).into_iter().chain(choices).collect()
}

fn title(release: Release, component: Component) -> String {
    match component {
        Component::Etcd => format!("etcd 3.{}", release.etcd_line()),
        _ => format!("{component} {}", release.minor()),
    }
}

fn flag_type(value_type: FlagType) -> &'static str {
    match value_type {
        FlagType::Bool => ": true or false",
        FlagType::Int { .. } | FlagType::Uint { .. } => ": a whole number",
        FlagType::Float => ": a number",
        FlagType::Duration => ": a duration such as 1m30s",
        FlagType::Ip => ": an IP address",
        FlagType::List => ": a comma list",
        FlagType::Map => ": a comma list of key=value",
        _ => "",
    }
}

fn path_role(role: PathRole) -> &'static str {
    match role {
        PathRole::InputFile => "a file that is read",
        PathRole::InputDir => "a folder that is read",
        PathRole::OutputFile => "a file that is written",
        PathRole::OutputDir => "a folder that is written to",
        PathRole::Socket => "a socket of another program",
    }
}
