//! Binds the arguments of a call to a signature, as Salt does.
