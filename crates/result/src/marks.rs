//! What a dry run knows of a change beyond Salt's dict. Plans show it.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Marks {
    pub no_undo: Option<NoUndo>,
    pub unpredictable: Option<Unpredictable>,
    /// Its change does not answer a `watch`, as enabling a service does not restart it.
    pub still_reacts: bool,
}

macro_rules! reasons {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal $reason:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $reason] $variant,)*
        }

        impl $name {
            /// A word for programs, which stays the same.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }

            /// The inverse of `as_str`.
            pub fn parse(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// A phrase for people.
            pub fn reason(self) -> &'static str {
                match self {
                    $(Self::$variant => $reason,)*
                }
            }
        }
    };
}

reasons! {
    /// Why a change cannot be undone.
    NoUndo {
        Command "command" "a command without `undo`",
        Sql "sql" "a change to a database",
        Function "function" "a call of a function",
        Bridged "bridged" "a state that runs in Python",
        Declined "declined" "`undo: False`",
        TooLarge "too-large" "it replaces more than the journal keeps",
        NoInverse "no-inverse" "this state has no inverse",
    }
}

reasons! {
    /// Why a dry run cannot tell what a state will do.
    Unpredictable {
        Command "command" "a command",
        Function "function" "a call of a function",
        Bridged "bridged" "a state in Python that does not say what it would change",
        DependsOnEarlier "depends-on-earlier" "it depends on an earlier change",
    }
}
