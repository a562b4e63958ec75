//! Runs compiled states in order, with their requisites, over an executor.
