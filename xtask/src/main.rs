//! The project's own chores: tests, the demo, the catalogue, benchmarks and packages.

fn main() {}
