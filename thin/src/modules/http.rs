//! Requests that the host makes, as of a service's health.

use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::host::Change;
use crate::host::http::{self, Answer, HttpRequest, Message, Version};
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new("http", &[QUERY, WAIT_FOR_SUCCESSFUL_QUERY]);

/// The last try of a wait may take this long, however little of the wait is left.
const SHORTEST_TRY: Duration = Duration::from_secs(5);

#[derive(Arguments)]
#[args(ignores(hide_fields, node, port, cookie_format, template_dict))]
#[args(unsupported(
    auth,
    backend,
    ca_bundle,
    cert,
    cookies,
    data_file,
    decode_body = true,
    decode_out,
    formdata,
    handle,
    header_file,
    headers_out,
    persist_session,
    stream,
    test_url,
    text_out
))]
pub struct Query {
    #[arg(default = "GET")]
    method: String,
    /// They are added to the address.
    params: Dict,
    /// The body. A dictionary is sent as a form.
    data: Option<Value>,
    header_dict: Dict,
    /// Headers, as `Name: value`.
    header_list: Vec<String>,
    username: Option<String>,
    password: Option<String>,
    /// The `User-Agent`.
    agent: Option<String>,
    /// Return the body's data too, as `dict`.
    decode: bool,
    /// `json`, `yaml` or `plain`. The default goes by the answer's `Content-Type`.
    #[arg(default = "auto")]
    decode_type: String,
    /// Return the answer's headers too.
    headers: bool,
    verify_ssl: Option<bool>,
    /// False takes a status other than 2xx for an answer, and not for an error.
    #[arg(default = true)]
    raise_error: bool,
    /// Settings for this request, such as `http_request_timeout` or `proxy_host`.
    opts: Dict,
}

/// What a result holds beside the body.
#[derive(Arguments, Clone, Copy)]
pub struct Wanted {
    /// Return the status code too.
    pub status: bool,
    /// Return the body as `text` too.
    pub text: bool,
}

fn escaped(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn form(fields: &Dict) -> String {
    let part = |value: Value| escaped(&value.to_string()).replace("%20", "+");
    let pairs = fields
        .iter()
        .map(|(name, value)| format!("{}={}", part(name), part(value)));
    Vec::from_iter(pairs).join("&")
}

/// `content-type` as `Content-Type`.
fn capitalized(name: &str) -> String {
    let words = name
        .split_inclusive('-')
        .filter_map(|word| word.split_at_checked(1));
    words
        .map(|(first, rest)| first.to_uppercase() + rest)
        .collect()
}

impl Query {
    pub fn only_asks(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "HEAD" | "OPTIONS")
    }

    fn address(&self, url: &str) -> String {
        let mut url = url.split('#').next().unwrap_or(url).to_owned();
        if !self.params.is_empty() {
            url.push(if url.contains('?') { '&' } else { '?' });
            url += &form(&self.params);
        }
        let Some(user) = &self.username else {
            return url;
        };
        let password = self.password.as_deref().unwrap_or_default();
        let login = format!("://{}:{}@", escaped(user), escaped(password));
        http::split_login(&url).0.replacen("://", &login, 1)
    }

    fn header_lines(&self) -> Result<Vec<(String, String)>> {
        let given = self.header_dict.iter();
        let mut lines =
            Vec::from_iter(given.map(|(name, value)| (name.to_string(), value.to_string())));
        let listed = self
            .header_list
            .iter()
            .filter_map(|line| line.split_once(':'));
        lines.extend(listed.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())));
        lines.extend(
            self.agent
                .clone()
                .map(|agent| ("User-Agent".to_owned(), agent)),
        );
        if let Some((name, _)) = lines.iter().find(|(_, value)| value.contains(['\r', '\n'])) {
            bail!("The header {name} cannot hold a line break");
        }
        let has_type = lines
            .iter()
            .any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        if self.method == "POST" && !has_type {
            lines.push((
                "Content-Type".into(),
                "application/x-www-form-urlencoded".into(),
            ));
        }
        Ok(lines)
    }

    /// As in Salt, a request that fails has the key `error`. `limit` shortens its timeout.
    pub fn send(&self, host: &Changer, url: &str, wanted: Wanted, limit: Duration) -> Result<Dict> {
        let (method, opts) = (self.method.as_str(), host.opts().shallow_copy());
        opts.update(&self.opts);
        let body = match &self.data {
            Some(Value::Dict(fields)) => Some(form(fields).into_bytes()),
            Some(Value::Bytes(bytes)) => Some(bytes.to_vec()),
            Some(other) => Some(other.to_string().into_bytes()),
            None => matches!(method, "POST" | "PUT" | "PATCH").then(Vec::new),
        };
        let timeout = opts
            .get("http_request_timeout")
            .unwrap_or_else(|| 3600.into());
        let timeout = Duration::from_value(timeout).explain(|| "http_request_timeout")?;
        let message = Message {
            method,
            headers: &self.header_lines()?,
            body: body.as_deref(),
            timeout: Some(timeout.min(limit)),
            takes_proxy_variables: false,
        };
        let verifies = || {
            opts.get("verify_ssl")
                .is_none_or(|it| it != Value::Bool(false))
        };
        let request = HttpRequest {
            url: &self.address(url),
            opts: &opts,
            verify_ssl: self.verify_ssl.unwrap_or_else(verifies),
            version: Version::default(),
        };
        let answer = if self.only_asks() {
            request.query(message)
        } else {
            let change = Change::Run {
                program: "http.query".as_ref(),
                args: &[],
            };
            host.make(change, || Ok::<_, Error>(request.query(message)))?
        };
        match answer {
            Ok(answer) => self.result(answer, wanted),
            Err(cause) if wanted.status => Ok(dict! {"status" => 0, "error" => cause}),
            Err(cause) => Ok(dict! {"error" => cause}),
        }
    }

    fn result(&self, answer: Answer, mut wanted: Wanted) -> Result<Dict> {
        let (code, text) = (answer.status.as_u16(), String::from_utf8(answer.body));
        let body = text.map_or_else(|error| Value::bytes(error.into_bytes()), Value::from);
        if self.raise_error && !answer.status.is_success() {
            let error = format!(
                "HTTP {code}: {}",
                answer.status.canonical_reason().unwrap_or("Unknown")
            );
            return Ok(dict! {"status" => code, "error" => error, "body" => body});
        }
        let (result, headers) = (dict! {"body" => &body}, Dict::new());
        for (name, value) in &answer.headers {
            let name = capitalized(name.as_str());
            let earlier = headers
                .get_str(&name)
                .map(|it| it + ",")
                .unwrap_or_default();
            headers.insert(name, earlier + &String::from_utf8_lossy(value.as_bytes()));
        }
        result.extend(wanted.status.then_some(("status", code)));
        result.extend(self.headers.then_some(("headers", &headers)));
        if self.decode {
            let declared = headers
                .get_str("Content-Type")
                .unwrap_or_else(|| "json".into());
            let kind = match self.decode_type.as_str() {
                "auto" => ["xml", "json", "yaml"]
                    .into_iter()
                    .find(|it| declared.contains(it)),
                kind => Some(kind),
            };
            let (text, unreadable) = (body.to_string(), || "Cannot decode the answer");
            match kind.unwrap_or("plain") {
                "json" => drop(
                    result.insert("dict", rsalt_value::json::parse(&text).explain(unreadable)?),
                ),
                "yaml" => drop(result.insert("dict", rsalt_yaml::load(&text).explain(unreadable)?)),
                "plain" => wanted.text = true,
                other => bail!("Cannot decode {other}: set decode_type to json, yaml or plain"),
            }
        }
        result.extend(wanted.text.then_some(("text", body)));
        Ok(result)
    }
}

#[derive(Arguments)]
pub struct Pace {
    /// Seconds between two tries.
    #[arg(default = 0.2)]
    request_interval: Duration,
}

impl Pace {
    /// Tries until `is_done` or `wait` is over, and returns the last outcome. Each try is told how
    /// long it may take.
    pub fn repeat<T>(
        &self,
        wait: Duration,
        attempt: impl Fn(Duration) -> Result<T>,
        is_done: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let start = Instant::now();
        let left = || wait.saturating_sub(start.elapsed());
        loop {
            let outcome = attempt(left().max(SHORTEST_TRY));
            if outcome.as_ref().is_ok_and(&is_done) || left().is_zero() {
                return outcome;
            }
            std::thread::sleep(self.request_interval.min(left()));
        }
    }
}

/// Sends a request from the host. Returns its `body`, or else an `error`.
#[function(changing, kwargs)]
pub fn query(
    host: &Changer,
    url: String,
    #[arg(flatten)] request: Query,
    #[arg(flatten)] wanted: Wanted,
    test: bool,
) -> Result<Dict> {
    if test {
        return Ok(Dict::new());
    }
    request.send(host, &url, wanted, Duration::MAX)
}

/// As `http.query`, again and again until there is no `error` or `wait_for` seconds are over.
#[function(changing, kwargs)]
pub fn wait_for_successful_query(
    host: &Changer,
    url: String,
    #[arg(default = 300)] wait_for: Duration,
    #[arg(flatten)] request: Query,
    #[arg(flatten)] wanted: Wanted,
    #[arg(flatten)] pace: Pace,
) -> Result<Dict> {
    let attempt = |limit| request.send(host, &url, wanted, limit);
    pace.repeat(wait_for, attempt, |data| !data.contains_key("error"))
}
