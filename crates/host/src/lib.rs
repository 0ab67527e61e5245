//! The outside systems of a node, one module each, with no decisions.
