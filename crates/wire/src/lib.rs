//! Frames and messages between the controller and `salt-call`.
//!
//! `salt-call` opens with [`GREETING`]. The controller sends one [`ToHost::Run`] or
//! [`ToHost::Attach`], answers the host's questions, and acknowledges its [`Reply`].
//! Both ends come from one build, so the messages need no compatibility between versions;
//! what a host stores has a version of its own.

mod claims;
mod copy;
mod encoded;
mod frame;
mod guard;
mod history;
mod jid;
mod message;
mod mine;
mod plan;
mod printed;

pub use claims::{CallId, Claims, HostAnswer};
pub use copy::*;
pub use encoded::{Encoded, Offset, Piece};
pub use frame::{FrameError, HEADER_LEN, MAX_FRAME_LEN, body_len, decode, encode, read_frame};
pub use guard::{Guard, HealthCommand, Setback, SetbackKind};
pub use history::{Divergence, JobCaption, Reason, did_nothing, has_typed_states};
pub use jid::{InvalidJid, Jid};
pub use message::*;
pub use mine::definition_digest;
pub use plan::{HostPlan, NewFile, PartKind, PlanPart, PlanStep, StateMarks};
pub use printed::{Line, LineCutter, Printed, Streaming};

/// The line after which the stream holds only frames.
pub const GREETING: &str = "rsalt-wire 1";
