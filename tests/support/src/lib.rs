//! Disposable SSH hosts and the twin-host harness.
