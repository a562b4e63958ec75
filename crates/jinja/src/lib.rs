//! The Jinja2 template language.
