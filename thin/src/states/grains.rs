//! States that keep grains, which are stored on the host.

use crate::modules::grains::{Edit, Key};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "grains",
    &[
        state::<Kept<Absent>>("absent"),
        state::<Kept<Append>>("append"),
        state::<Kept<Exists>>("exists"),
        state::<Kept<ListAbsent>>("list_absent"),
        state::<Kept<ListPresent>>("list_present"),
        state::<Kept<Present>>("present"),
    ],
);

#[derive(Arguments)]
pub struct Grain {
    /// A grain, or a part of one such as `web:port`.
    name: String,
    #[arg(default = ":")]
    delimiter: String,
}

impl Grain {
    /// With `:` between its parts, as Salt reports it.
    fn path(&self) -> String {
        match self.delimiter.as_str() {
            "" => self.name.clone(),
            delimiter => self.name.replace(delimiter, ":"),
        }
    }
}

/// What to store, and what to say then.
pub struct Plan {
    edit: Edit,
    comment: String,
    changes: Changes,
}

enum Changes {
    These(Dict),
    /// The grain as it is stored.
    Stored,
    /// The same, under the key `new`.
    StoredAsNew,
}

/// These states differ only in their check.
trait GrainState: Arguments {
    fn grain(&self) -> &Grain;
    fn compare(&self, key: Key, host: &Host) -> Result<Check<Plan>>;
}

/// Makes a [`State`] of a [`GrainState`].
struct Kept<T>(T);

impl<T: GrainState> Arguments for Kept<T> {
    const SIGNATURE: &'static crate::define::Signature = T::SIGNATURE;

    fn take(given: &mut crate::define::Given) -> Result<Self> {
        T::take(given).map(Self)
    }
}

impl<T: GrainState + 'static> State for Kept<T> {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let path = self.0.grain().path();
        let mut check = self.0.compare(
            Key {
                path: &path,
                delimiter: ":",
            },
            run,
        )?;
        let (Check::Done(report)
        | Check::Needs {
            preview: report, ..
        }
        | Check::Blocked {
            preview: report, ..
        }) = &mut check;
        report.name = Some(path);
        Ok(check)
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        let stored = plan.edit.store(run)?;
        let changes = match plan.changes {
            Changes::These(changes) => changes,
            Changes::Stored => stored,
            Changes::StoredAsNew => dict! {"new" => stored},
        };
        Ok(Report {
            name: Some(self.0.grain().path()),
            ..Report::new(plan.comment, changes)
        })
    }
}

/// Fails unless a grain exists.
#[derive(Arguments)]
#[args(strict)]
pub struct Exists {
    #[arg(flatten)]
    grain: Grain,
}

impl GrainState for Exists {
    fn grain(&self) -> &Grain {
        &self.grain
    }

    fn compare(&self, key: Key, host: &Host) -> Result<Check<Plan>> {
        match key.get(host) {
            Some(_) => Ok(Check::satisfied("Grain exists")),
            None => bail!("Grain does not exist"),
        }
    }
}

/// Gives a grain a value.
#[derive(Arguments)]
#[args(strict)]
pub struct Present {
    #[arg(flatten)]
    grain: Grain,
    value: Value,
    /// Allow a list or dictionary to replace a value, or be replaced.
    force: bool,
}

impl GrainState for Present {
    fn grain(&self) -> &Grain {
        &self.grain
    }

    fn compare(&self, key: Key, host: &Host) -> Result<Check<Plan>> {
        let (name, value) = (key.path, &self.value);
        let Some(edit) = key.set(host, Some(value.clone()), self.force)? else {
            return Ok(Check::satisfied("Grain is already set"));
        };
        let plan = Plan {
            edit,
            comment: format!("Set grain {name} to {value}"),
            changes: Changes::Stored,
        };
        let (verb, changes) = match key.get(host) {
            Some(_) => ("changed", dict! {"changed" => dict! {name => value}}),
            None => ("added", dict! {"new" => name}),
        };
        Ok(Check::needs(
            plan,
            format!("Grain {name} is set to be {verb}"),
            changes,
        ))
    }
}

/// Sets a grain to None, or removes it.
#[derive(Arguments)]
#[args(strict)]
pub struct Absent {
    #[arg(flatten)]
    grain: Grain,
    /// Remove the key too.
    destructive: bool,
    /// Allow it for a list or dictionary.
    force: bool,
}

impl GrainState for Absent {
    fn grain(&self) -> &Grain {
        &self.grain
    }

    fn compare(&self, key: Key, host: &Host) -> Result<Check<Plan>> {
        let name = key.path;
        if key.get(host).is_none() {
            return Ok(Check::satisfied(format!("Grain {name} does not exist")));
        }
        let Some(edit) = key.set(host, (!self.destructive).then_some(Value::None), self.force)?
        else {
            return Ok(Check::satisfied("Grain is already set"));
        };
        let (preview, comment, changes) = if self.destructive {
            (
                format!("Grain {name} is set to be deleted"),
                format!("Grain {name} was deleted"),
                dict! {"deleted" => name},
            )
        } else {
            (
                format!("Value for grain {name} is set to be deleted (None)"),
                format!("Value for grain {name} was set to None"),
                dict! {"grain" => name, "value" => ()},
            )
        };
        Ok(Check::needs(
            Plan {
                edit,
                comment,
                changes: Changes::These(changes.clone()),
            },
            preview,
            changes,
        ))
    }
}

/// Adds a value to a grain that exists and is a list.
#[derive(Arguments)]
#[args(strict)]
pub struct Append {
    #[arg(flatten)]
    grain: Grain,
    value: Value,
    /// Make a list of a grain that is not one.
    convert: bool,
}

impl GrainState for Append {
    fn grain(&self) -> &Grain {
        &self.grain
    }

    fn compare(&self, key: Key, host: &Host) -> Result<Check<Plan>> {
        let (name, value) = (key.path, &self.value);
        let (mut items, preview) = match key.get(host) {
            None => bail!("Grain {name} does not exist"),
            Some(Value::List(items)) => (
                items.to_vec(),
                format!("Value {value} in grain {name} is set to be added"),
            ),
            Some(single) if self.convert => (
                Vec::from_iter(Some(single).filter(|single| !single.is_none())),
                format!(
                    "Grain {name} is set to be converted to list and value {value} will be added"
                ),
            ),
            Some(_) => bail!("Grain {name} is not a valid list"),
        };
        let missing: Vec<_> = each(value)
            .into_iter()
            .filter(|it| !items.contains(it))
            .collect();
        if missing.is_empty() && key.list(host).is_some() {
            return Ok(Check::satisfied(format!(
                "Value {value} is already in the list for grain {name}"
            )));
        }
        items.extend(missing);
        let plan = Plan {
            edit: key.replace(host, Some(items.into()), false)?,
            comment: format!("Value {value} was added to grain {name}"),
            changes: Changes::These(dict! {"added" => value}),
        };
        Ok(Check::needs(plan, preview, dict! {"added" => value}))
    }
}

/// Makes sure that a list grain holds a value, or each of a list.
#[derive(Arguments)]
#[args(strict)]
pub struct ListPresent {
    #[arg(flatten)]
    grain: Grain,
    value: Value,
}

impl GrainState for ListPresent {
    fn grain(&self) -> &Grain {
        &self.grain
    }

    fn compare(&self, key: Key, host: &Host) -> Result<Check<Plan>> {
        let name = key.path;
        let old = filled_list(key, host)?;
        let (mut there, mut missing) = (Vec::new(), Vec::new());
        for value in each(&self.value) {
            let is_there = old.contains(&value) || missing.contains(&value);
            if is_there { &mut there } else { &mut missing }.push(value);
        }
        if missing.is_empty() {
            return Ok(Check::satisfied(format!(
                "Value {} is already in grain {name} (or pending)",
                self.value
            )));
        }
        let added = if self.value.as_list().is_some() {
            missing.clone().into()
        } else {
            self.value.clone()
        };
        let mut comment = format!("Append value {added} to grain {name}");
        if !there.is_empty() {
            let there = Value::from(there);
            comment = format!(
                "Removed value {there} from update due to value found in \"{name}\" (or pending).\n{comment}"
            );
        }
        let preview = if old.is_empty() {
            format!("Grain {name} is set to be added")
        } else {
            format!("Value {added} is set to be appended to grain {name}")
        };
        let edit = key.replace(host, Some([old, missing].concat().into()), false)?;
        let changes = dict! {"new" => key.get(host).unwrap_or("".into())};
        Ok(Check::needs(
            Plan {
                edit,
                comment,
                changes: Changes::StoredAsNew,
            },
            preview,
            changes,
        ))
    }
}

/// Makes sure that a list grain lacks a value, or each of a list.
#[derive(Arguments)]
#[args(strict)]
pub struct ListAbsent {
    #[arg(flatten)]
    grain: Grain,
    value: Value,
}

impl GrainState for ListAbsent {
    fn grain(&self) -> &Grain {
        &self.grain
    }

    fn compare(&self, key: Key, host: &Host) -> Result<Check<Plan>> {
        let name = key.path;
        let mut items = filled_list(key, host)?;
        if items.is_empty() {
            return Ok(Check::satisfied(format!("Grain {name} does not exist")));
        }
        let (mut previews, mut comments, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
        for value in each(&self.value) {
            if items.contains(&value) {
                items.retain(|item| *item != value);
                previews.push(format!(
                    "Value {value} in grain {name} is set to be deleted"
                ));
                comments.push(format!("Value {value} was deleted from grain {name}"));
                deleted.push(value);
            } else {
                let absent = format!("Value {value} is absent from grain {name}");
                previews.push(absent.clone());
                comments.push(absent);
            }
        }
        if deleted.is_empty() {
            return Ok(Check::satisfied(comments.join("\n")));
        }
        let changes = dict! {"deleted" => deleted};
        let plan = Plan {
            edit: key.replace(host, Some(items.into()), false)?,
            comment: comments.join("\n"),
            changes: Changes::These(changes.clone()),
        };
        Ok(Check::needs(plan, previews.join("\n"), changes))
    }
}

fn each(value: &Value) -> Vec<Value> {
    value.to_vec().unwrap_or_else(|| vec![value.clone()])
}

/// A grain that is missing or empty counts as an empty list.
fn filled_list(key: Key, host: &Host) -> Result<Vec<Value>> {
    match key.get(host).filter(Value::is_truthy) {
        None => Ok(Vec::new()),
        Some(Value::List(items)) => Ok(items.to_vec()),
        Some(_) => bail!("Grain {} is not a valid list", key.path),
    }
}
