//! Turns a configuration into the files and objects that should exist.
