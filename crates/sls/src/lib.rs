//! The SLS language: rendering, compiling, pillar and pure functions.
