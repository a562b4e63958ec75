//! The result of a state, and the dict that Salt makes of it.
