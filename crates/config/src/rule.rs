//! The names of the rules that reading and validation report under.

/// The text is not YAML, or is past a limit.
pub const YAML_SYNTAX: &str = "yaml-syntax";
/// A key is set twice in one map.
pub const DUPLICATE_KEY: &str = "duplicate-key";
/// A key that kubeadm drops.
pub const UNKNOWN_FIELD: &str = "unknown-field";
/// A value that Go cannot decode into its field.
pub const WRONG_TYPE: &str = "wrong-type";
/// An `apiVersion` or `kind` that the release does not read.
pub const API_VERSION: &str = "api-version";
/// Two documents of one kind.
pub const DUPLICATE_DOCUMENT: &str = "duplicate-document";
/// A value that kubeadm's own validation refuses.
pub const INVALID_VALUE: &str = "invalid-value";
/// An Inventory that cannot be followed.
pub const INVENTORY: &str = "bad-inventory";

/// The rules whose errors leave no usable config. They stop stock kubeadm too, and cannot be ignored.
pub const FATAL: [&str; 5] = [YAML_SYNTAX, WRONG_TYPE, API_VERSION, DUPLICATE_DOCUMENT, INVALID_VALUE];
