//! Errors that point at a line of a file.
