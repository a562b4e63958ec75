//! Patterns with Python's syntax: fnmatch, glob and re.
