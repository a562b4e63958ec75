//! YAML read and written as PyYAML does, with source positions.
