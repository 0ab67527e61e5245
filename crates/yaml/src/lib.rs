//! YAML as Go reads it, with the place of every value.
