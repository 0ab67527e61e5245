//! Measures a release's catalogue from its real binaries.
