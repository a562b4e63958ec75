//! The `wait` form of a state, which does nothing until a watched state changes.

use crate::define::{Given, Signature, SignaturePart};
use crate::prelude::*;

pub struct Wait<S>(S);

impl<S: State> Arguments for Wait<S> {
    const SIGNATURE: &'static Signature = &Signature {
        doc: "Does nothing, unless a state that it watches or listens to has changed.",
        parts: &[SignaturePart::Group(S::SIGNATURE)],
        ignored: &[],
        unsupported: &[],
        strict: S::SIGNATURE.strict,
    };

    fn take(given: &mut Given) -> Result<Self> {
        S::take(given).map(Self)
    }
}

impl<S: State> State for Wait<S> {
    type Plan = S::Plan;

    fn check(&self, _run: &Run) -> Result<Check<S::Plan>> {
        Ok(Check::satisfied(""))
    }

    fn on_watch(&self, run: &Run) -> Result<Option<Check<S::Plan>>> {
        self.0.check(run).map(Some)
    }

    fn apply(&self, plan: S::Plan, run: &Changer) -> Result<Report> {
        self.0.apply(plan, run)
    }

    fn rehearse(&self, plan: S::Plan, preview: Report, run: &Run) -> Result<Report> {
        self.0.rehearse(plan, preview, run)
    }
}
