//! Finds secret values, and masks them in text and data.
