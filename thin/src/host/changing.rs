//! A tool's wrapper together with the right to change the host.

use super::Changer;

/// A wrapper such as `Git` has only queries. What changes the host is a method of `Changing<Git>`.
pub struct Changing<'a, Tool> {
    wrapper: Tool,
    pub changer: &'a Changer,
}

impl Changer {
    pub fn using<Tool>(&self, wrapper: Tool) -> Changing<'_, Tool> {
        let changer = self;
        Changing { wrapper, changer }
    }
}

impl<Tool> std::ops::Deref for Changing<'_, Tool> {
    type Target = Tool;

    fn deref(&self) -> &Tool {
        &self.wrapper
    }
}
