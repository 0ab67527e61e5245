//! Rules that find what will be ignored, overwritten or fatal.
