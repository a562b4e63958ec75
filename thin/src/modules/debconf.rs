//! Answers to the questions that Debian's packages ask as they are installed.

use std::fmt;

use crate::host::fs;
use crate::host::resource::Restorable;
use crate::modules::file::source::Origin;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> =
    Family::new("debconf", &[GET_SELECTIONS, SET, SET_FILE, SHOW]);

#[derive(Clone, PartialEq, Eq)]
pub struct Answer {
    pub package: String,
    pub question: String,
    pub kind: String,
    pub value: String,
}

impl Answer {
    /// Its line for `debconf-set-selections`.
    pub fn line(&self) -> Result<String> {
        let Self {
            package,
            question,
            kind,
            value,
        } = self;
        let is_word = |text: &&String| !text.is_empty() && !text.contains(char::is_whitespace);
        if ![package, question, kind].iter().all(is_word)
            || value.contains('\n')
            || value.ends_with('\\')
        {
            bail!(
                "The answer to '{question}' needs one word each for package, question and type, and a value of one line"
            );
        }
        Ok(format!("{package} {question} {kind} {value}\n"))
    }

    fn to_list(&self) -> List {
        list![&self.question, &self.kind, &self.value]
    }
}

/// Every answer in the database.
pub struct Answers(pub Vec<Answer>);

impl Fact for Answers {
    fn read(host: &Host) -> Result<Self> {
        if host.which("debconf-get-selections").is_none() {
            bail!("Reading debconf's answers needs the package debconf-utils");
        }
        let answer = |line: &str| {
            let mut fields = line.splitn(4, '\t').map(str::to_owned);
            Some(Answer {
                package: fields.next()?,
                question: fields.next()?,
                kind: fields.next()?,
                value: fields.next()?,
            })
        };
        let listing = host.command("debconf-get-selections").read()?;
        Ok(Self(
            listing
                .lines()
                .filter(|line| !line.starts_with('#'))
                .filter_map(answer)
                .collect(),
        ))
    }
}

/// Answers may be passwords, so they go over stdin.
pub fn store(host: &Changer, lines: impl Into<Vec<u8>>) -> Result<()> {
    let lines = lines.into();
    let question = |line: &str| {
        let mut words = line.split_whitespace().map(str::to_owned);
        words
            .next()
            .filter(|it| !it.starts_with('#'))
            .zip(words.next())
    };
    let text = String::from_utf8_lossy(&lines).replace("\\\n", " ");
    let key = Questions(text.lines().filter_map(question).collect());
    let command = host.command("debconf-set-selections").stdin(lines);
    host.tracked(&key, || command.read()).map(drop)
}

/// Every package's answers, each as `[question, type, value]`.
#[function(read_only)]
pub fn get_selections(host: &Host, #[arg(default = true)] fetchempty: bool) -> Result<Dict> {
    let by_package = Dict::new();
    for answer in host
        .fact::<Answers>()?
        .0
        .iter()
        .filter(|answer| fetchempty || !answer.value.is_empty())
    {
        let answers = by_package.get_list(&answer.package).unwrap_or_default();
        answers.push(answer.to_list());
        by_package.insert(answer.package.as_str(), answers);
    }
    Ok(by_package)
}

/// One package's answers, or None.
#[function(read_only)]
pub fn show(host: &Host, name: String) -> Result<Option<Value>> {
    Ok(get_selections(host, true)?.get(&name))
}

/// Sets one answer. Further words belong to the value.
#[function(changing)]
pub fn set(
    host: &Changer,
    package: String,
    question: String,
    #[arg(name = "type")] kind: String,
    value: String,
    #[arg(rest)] extra: Vec<String>,
) -> Result<bool> {
    let value = [vec![value], extra].concat().join(" ");
    let answer = Answer {
        package,
        question,
        kind,
        value,
    };
    store(host, answer.line()?)?;
    Ok(true)
}

/// Sets the answers in a file, which has the format of `debconf-set-selections`.
#[function(changing, kwargs)]
pub fn set_file(host: &Changer, path: String, saltenv: Option<String>) -> Result<bool> {
    let host = &host.scoped(|host| host.with_saltenv(saltenv.as_deref()));
    let file = fs::text::Text::read(&*Origin::new(host, &path)?.fetch(host)?, None)?;
    store(host, file.text.replace("\r\n", "\n"))?;
    Ok(true)
}

/// The answers to some questions, each with its package, for an undo.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Questions(Vec<(String, String)>);

impl fmt::Display for Questions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let questions = Vec::from_iter(self.0.iter().map(|(_, it)| it.as_str()));
        write!(formatter, "debconf's {}", questions.join(", "))
    }
}

impl Restorable for Questions {
    const KIND: &'static str = "debconf";
    type State = Vec<Option<String>>;

    fn read(&self, host: &Host) -> Result<Self::State> {
        let answers = Answers::read(host)?.0;
        let line = |(package, question): &(String, String)| {
            let mut all = answers.iter();
            let found = all.find(|it| it.package == *package && it.question == *question);
            found.map(Answer::line).transpose()
        };
        self.0.iter().map(line).collect()
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        _: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        for ((package, question), line) in self.0.iter().zip(before) {
            if let Some(line) = line {
                store(changer, line.as_str())?;
            } else {
                let command = changer.command("debconf-communicate").arg(package);
                // It fails for a question that is gone already.
                command.stdin(format!("UNREGISTER {question}\n")).run()?;
            }
        }
        if self.read(changer)? != *before {
            return Ok(vec![format!("Could not make {self} as it was")]);
        }
        Ok(Vec::new())
    }
}
