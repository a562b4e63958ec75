//! Frames and messages between the controller and salt-call.
