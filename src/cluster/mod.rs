//! A job over many workers: what travels between them, and each one's part.

pub mod parcel;
