//! The fields of configuration files, as the Go types that read them declare them.

use crate::Release;
use crate::table::{Row, Topic};

/// The type of a document or of a value inside one.
#[derive(Clone, Copy, Debug)]
pub struct Schema {
    release: Release,
    /// `[]T`, `{}T` (a map), a scalar's name or a struct's scope; `*` in front marks a pointer.
    expression: &'static str,
}

/// What a [`Schema`] accepts. `null` is accepted everywhere.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// A mapping with fixed keys: see [`Schema::field`] and [`Schema::fields`].
    Struct,
    /// A mapping from any string to this type.
    Map(Schema),
    List(Schema),
    String,
    Bool,
    Int {
        bits: u8,
    },
    Uint {
        bits: u8,
    },
    Float,
    /// A string such as `1m30s`.
    Duration,
    /// A string such as `1m30s`, or a number of nanoseconds.
    DurationOrInt,
    /// An RFC 3339 string.
    Time,
    /// A string such as `100Mi`, or a number.
    Quantity,
    /// A base64 string.
    Bytes,
    IntOrString,
    /// Anything: an embedded object, or a type that decodes itself.
    Any,
}

/// A key of a struct. The keys of inlined structs, `apiVersion` and `kind` among them, count as the outer one's.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: &'static str,
    pub schema: Schema,
    /// Go leaves it out when it is nil, empty or zero. A struct, duration or quantity that is no pointer is
    /// written all the same.
    pub omit_empty: bool,
    /// Go leaves it out when it is zero, structs included.
    pub omit_zero: bool,
    /// Unset (`null`) differs from zero.
    pub pointer: bool,
}

impl Release {
    /// The type of a configuration document, if this release reads it.
    pub fn schema(&self, api_version: &str, kind: &str) -> Option<Schema> {
        self.row(Topic::Schemas, api_version, kind).map(|row| Schema { release: *self, expression: row.first_word() })
    }

    /// The apiVersions under which this release reads `kind`, in alphabetical order.
    pub fn api_versions_of(&self, kind: &str) -> Vec<&'static str> {
        let versions = self.rows(Topic::Names, "config-api-version").map(|row| row.name);
        versions.filter(|api_version| self.schema(api_version, kind).is_some()).collect()
    }
}

impl Schema {
    /// What it accepts.
    pub fn shape(&self) -> Shape {
        let expression = self.expression.trim_start_matches('*');
        let inner = |expression| Self { release: self.release, expression };
        if let Some(item) = expression.strip_prefix("[]") {
            return Shape::List(inner(item));
        }
        if let Some(value) = expression.strip_prefix("{}") {
            return Shape::Map(inner(value));
        }
        let bits = |prefix| expression.strip_prefix(prefix).and_then(|bits: &str| bits.parse().ok());
        match (expression, bits("int"), bits("uint")) {
            (_, Some(bits), _) => Shape::Int { bits },
            (_, _, Some(bits)) => Shape::Uint { bits },
            ("string", ..) => Shape::String,
            ("bool", ..) => Shape::Bool,
            ("float", ..) => Shape::Float,
            ("duration", ..) => Shape::Duration,
            ("duration-or-int", ..) => Shape::DurationOrInt,
            ("time", ..) => Shape::Time,
            ("quantity", ..) => Shape::Quantity,
            ("bytes", ..) => Shape::Bytes,
            ("int-or-string", ..) => Shape::IntOrString,
            ("any", ..) => Shape::Any,
            _ => Shape::Struct,
        }
    }

    /// The struct's field with exactly this name.
    pub fn field(&self, name: &str) -> Option<Field> {
        self.release.row(Topic::Schemas, self.scope(), name).map(|row| self.field_of(row))
    }

    /// The struct's fields in byte order, which is also the order in which kubeadm writes them.
    pub fn fields(&self) -> impl Iterator<Item = Field> + use<> {
        let schema = *self;
        self.release.rows(Topic::Schemas, self.scope()).map(move |row| schema.field_of(row))
    }

    fn scope(&self) -> &'static str {
        self.expression.trim_start_matches('*')
    }

    fn field_of(&self, row: Row<'static>) -> Field {
        let expression = row.first_word();
        Field {
            name: row.name,
            schema: Self { release: self.release, expression },
            omit_empty: row.has("omitempty"),
            omit_zero: row.has("omitzero"),
            pointer: expression.starts_with('*'),
        }
    }
}
