//! How functions and states are defined. One definition gives the typed
//! arguments, the dispatch, `sys.doc`, the reference and "did you mean".
//!
//! ```text
//! /// Says how long a text is.               (the doc comment is the manual)
//! #[function(read_only)]                     (or `changing`)
//! pub fn length(host: &Host, text: String, #[arg(default = true)] trim: bool) -> Result<usize>
//!
//! pub static FUNCTIONS: Family<Function> = Family::new("text", &[LENGTH, LENGTH.named("len")]);
//! ```
//!
//! A `changing` function takes `host: &Changer`, and either kind may leave it out.
//! The result is anything that converts into a `Value`, or a [`Return`]
//! to set the exit code. A state is a struct with `#[derive(Arguments)]` that implements
//! [`State`], listed as `state::<Absent>("absent")`. A family's table is one line of
//! `modules::FAMILIES` or `states::FAMILIES`; several tables may share a family name.
//!
//! On a function, `#[function(..)]`, and on a struct, `#[args(..)]`, take:
//!
//! | option | meaning |
//! |---|---|
//! | `kwargs` | Salt's takes `**kwargs`: a stray argument is a warning. The default for states |
//! | `strict` | a stray argument is an error. The default for functions |
//! | `ignores(a, b)` | Salt's arguments that can have no effect here, such as a log level |
//! | `unsupported(a, b = true)` | Salt honours them and we do not: an error, unless the value is Salt's default (false, or as stated) |
//! | `name = ".."`, `outputter = ".."` | functions only |
//!
//! An argument is any type that implements [`Arg`]. Positional values fill the arguments in the
//! order written. `Option`, `bool`, `Vec`, [`Words`] and `Dict` may be left out. `#[arg(..)]` takes:
//!
//! | option | meaning |
//! |---|---|
//! | `default = 3` | a literal, converted as if the user had written it |
//! | `required` | even though its type could be left out |
//! | `name = ".."`, `alias = ".."` | another spelling |
//! | `flatten` | a struct of arguments that several definitions share |
//! | `rest` | `*args`, as a `Vec` |
//! | `extra` | `**kwargs`, as a `Dict` |
//! | `skip` | not an argument: the type's default |

mod arg;
mod bind;
mod state;
mod test_argument;
mod umask;

pub use arg::{Arg, Words, expected};
pub use bind::{Arguments, Given, named};
pub use rsalt_arguments::{Param, Signature, SignaturePart};
pub use rsalt_thin_macros::{Arguments, function};
pub use state::{
    Check, Declared, Mode, Pass, PlannedStep, Report, Run, State, StateFunction, state,
};
pub use test_argument::{TEST_SYNONYMS, misspelt_test, resembles_test};
pub use umask::Umask;

use crate::error::Result;
pub use crate::error::guarded;
use crate::host::{Changer, Host};
pub use crate::host::{Promise, Return};

/// A table of definitions whose names start with `name.`.
pub struct Family<T: 'static> {
    pub name: &'static str,
    pub members: &'static [T],
}

impl<T> Family<T> {
    pub const fn new(name: &'static str, members: &'static [T]) -> Self {
        Self { name, members }
    }

    /// The first member that passes the test, in the tables of one family.
    pub fn find(
        families: &'static [&Self],
        name: &str,
        test: impl Fn(&T) -> bool,
    ) -> Option<&'static T> {
        let mut named = families.iter().filter(|family| family.name == name);
        named.find_map(|family| family.members.iter().find(|member| test(member)))
    }

    /// The members of several tables, each with its family's name.
    pub fn members_of(
        families: &'static [&Self],
    ) -> impl Iterator<Item = (&'static str, &'static T)> {
        let members = |family: &&'static Self| {
            let name = family.name;
            family.members.iter().map(move |member| (name, member))
        };
        families.iter().flat_map(members)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Safe to run twice, so it needs no record on the host.
    ReadOnly,
    /// May change the host. Facts are read afresh after it.
    Changing,
}

/// An execution function, as made by `#[function]`.
#[derive(Clone, Copy)]
pub struct Function {
    pub name: &'static str,
    pub signature: &'static Signature,
    pub effect: Effect,
    pub outputter: Option<&'static str>,
    pub body: Body,
}

#[derive(Clone, Copy)]
pub enum Body {
    Reads(fn(&Host, &mut Given) -> Result<Return>),
    Changes(fn(&Changer, &mut Given) -> Result<Return>),
}

impl Function {
    #[expect(clippy::disallowed_methods, reason = "it is declared as changing")]
    pub fn call(&self, host: &Host, given: &mut Given) -> Result<Return> {
        match self.body {
            Body::Reads(body) => body(host, given),
            Body::Changes(body) => Changer::grant(host, |changer| body(changer, given)),
        }
    }

    /// The same function under another name.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }
}
