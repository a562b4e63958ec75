//! The ways in which a target is read.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Glob,
    Pcre,
    List,
    Range,
    Nodegroup,
    Grain,
    GrainPcre,
    Pillar,
    PillarPcre,
    Ipcidr,
    Compound,
}

impl TargetKind {
    /// Salt's names for them, as in `tgt_type`.
    const NAMES: [(&str, Self); 11] = [
        ("glob", Self::Glob),
        ("pcre", Self::Pcre),
        ("list", Self::List),
        ("range", Self::Range),
        ("nodegroup", Self::Nodegroup),
        ("grain", Self::Grain),
        ("grain_pcre", Self::GrainPcre),
        ("pillar", Self::Pillar),
        ("pillar_pcre", Self::PillarPcre),
        ("ipcidr", Self::Ipcidr),
        ("compound", Self::Compound),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES
            .iter()
            .find(|row| row.0 == name)
            .map(|row| row.1)
    }

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}
