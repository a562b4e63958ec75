//! The YAML inventory.

use std::path::Path;
use std::rc::Rc;

use rsalt_yaml::Node;

use super::inventory::Inventory;
use super::names;
use crate::config::file;
use crate::roster::Result;
use crate::roster::entry::{Origin, RosterKey};

pub(super) fn read(path: &Path, inventory: &mut Inventory) -> Result<()> {
    let document = file::yaml(path)?;
    let root = document.node.clone();
    let origin = Rc::new(Origin::Yaml(document.into()));
    if let Some(plugin) = root.get("plugin") {
        let fault = origin.fault(plugin, "only Ansible can run an inventory plugin");
        return Err(fault
            .hint("use a script that runs `ansible-inventory -i FILE --list` as the inventory"));
    }
    variables(&root, &origin)?
        .iter()
        .try_for_each(|it| group(it, inventory))
}

/// The entries of a mapping, which may be left empty.
pub(super) fn variables(node: &Node, origin: &Rc<Origin>) -> Result<Vec<RosterKey>> {
    let pairs = node.as_mapping().or(node.is_null().then_some(&[]));
    let pairs = pairs
        .ok_or_else(|| origin.fault(node, "expected a mapping, with a `:` after each name"))?;
    Ok(RosterKey::all(pairs, origin))
}

fn group(
    RosterKey {
        key: name,
        node,
        origin,
    }: &RosterKey,
    inventory: &mut Inventory,
) -> Result<()> {
    inventory.group(name);
    for part in variables(node, origin)? {
        match &*part.key {
            "vars" => inventory
                .group(name)
                .variables
                .extend(variables(&part.node, origin)?),
            "children" => {
                for child in variables(&part.node, origin)? {
                    inventory.group(&child.key).parents.insert(name.to_string());
                    group(&child, inventory)?;
                }
            }
            "hosts" => {
                let hosts = match part.node.text().filter(|_| !part.node.is_null()) {
                    Some(only) => vec![RosterKey::new(only, rsalt_value::Value::None, origin)],
                    None => variables(&part.node, origin)?,
                };
                for host in hosts {
                    let place = (origin, host.node.position.offset);
                    names::add(
                        inventory,
                        name,
                        &host.key,
                        &variables(&host.node, origin)?,
                        place,
                    )
                    .map_err(|cause| host.fault(cause))?;
                }
            }
            other => {
                return Err(part.fault(format!(
                    "group `{name}` may hold `hosts`, `vars` and `children`, not `{other}`"
                )));
            }
        }
    }
    Ok(())
}
