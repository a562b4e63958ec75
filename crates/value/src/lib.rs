//! Ordered, shared, mutable data with Python's semantics.
