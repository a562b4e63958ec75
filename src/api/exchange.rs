//! Request bodies in, and replies out, as JSON, YAML or a form.

use std::net::IpAddr;
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use rsalt_output::{Format, Style, as_json_data, render};
use rsalt_value::{Dict, Value, dict, json};

use super::MAX_BODY;
use crate::jobs::StoreError;
use crate::jobs::arguments::BadArgument;
use crate::jobs::queries::QueryError;
use crate::library::{self, Refusal, off_thread};

const BODY_PATIENCE: Duration = Duration::from_secs(30);
const YAML: &str = "application/x-yaml";
const SAFETY_HEADERS: [(HeaderName, &str); 4] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
         img-src 'self'; form-action 'none'; frame-ancestors 'none'; base-uri 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
];

/// The other end of a connection.
#[derive(Clone, Copy)]
pub struct Peer {
    pub address: IpAddr,
    pub has_tls: bool,
}

/// A request's body. An empty one is `None`.
pub struct Body(pub Value);

/// What [`finish`] writes in the format that the client asked for.
#[derive(Clone)]
pub struct Data(pub Value);

/// A request that is not carried out.
#[derive(Debug)]
pub struct Problem(pub StatusCode, pub String);

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Keeps YAML's aliases from making a small request into a huge one.
#[derive(Default)]
pub struct Room {
    used: usize,
}

impl Room {
    pub fn take(&mut self, value: Value) -> Result<Value> {
        let mut left = vec![value.clone()];
        while let Some(next) = left.pop() {
            self.used += 1 + next.as_bytes().map_or(0, <[u8]>::len);
            if self.used > MAX_BODY {
                let message =
                    format!("with its aliases written out, the body is over {MAX_BODY} bytes");
                return Err(Problem(StatusCode::PAYLOAD_TOO_LARGE, message));
            }
            match next {
                Value::Dict(dict) => left.extend(dict.iter().flat_map(<[Value; 2]>::from)),
                other => left.extend(other.to_vec().unwrap_or_default()),
            }
        }
        Ok(value)
    }
}

impl Data {
    /// salt-api's envelope.
    pub fn returning(value: impl Into<Value>) -> Self {
        Self(dict! {"return" => value.into()}.into())
    }
}

impl Body {
    /// A mapping, alone or in a list of one.
    pub fn into_mapping(self) -> Result<Dict> {
        let only = self.0.as_list().filter(|list| list.len() == 1);
        match only.and_then(|list| list.first()).unwrap_or(self.0) {
            Value::None => Ok(Dict::new()),
            Value::Dict(fields) => Ok(fields),
            _ => Err(Problem::invalid("the body must be a mapping")),
        }
    }
}

impl<S: Sync> FromRequest<S> for Body {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let kind = text_of(request.headers(), "content-type").unwrap_or_default();
        let kind = kind.split(';').next().unwrap_or_default();
        let kind = kind.trim().to_ascii_lowercase();
        let reading = axum::body::to_bytes(request.into_body(), MAX_BODY);
        let too_long = format!("the body is cut short, or over {MAX_BODY} bytes");
        let bytes = tokio::time::timeout(BODY_PATIENCE, reading)
            .await
            .map_err(|_| Problem(StatusCode::REQUEST_TIMEOUT, "the body is too slow".into()))?
            .map_err(|_| Problem(StatusCode::PAYLOAD_TOO_LARGE, too_long))?;
        let text = str::from_utf8(&bytes).map_err(|_| Problem::invalid("the body is not UTF-8"))?;
        let text = text.trim_start_matches('\u{feff}');
        match kind.as_str() {
            _ if text.trim().is_empty() => Ok(Value::None),
            "application/json" => json::parse(text)
                .map_err(|error| Problem::invalid(format!("Invalid JSON document: {error}"))),
            YAML | "application/yaml" | "text/yaml" => {
                let text = text.to_owned();
                off_thread(move || rsalt_yaml::load(&text))
                    .await
                    .map_err(|error| Problem::invalid(format!("Invalid YAML document: {error}")))
                    .and_then(|value| Room::default().take(value))
            }
            "application/x-www-form-urlencoded" => Ok(form(text).into()),
            _ => Err(Problem(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "send the body as JSON, YAML or a form, with its Content-Type".into(),
            )),
        }
        .map(Self)
    }
}

/// A form or a query string. A repeated name gives a list.
pub fn form(text: &str) -> Dict {
    let fields = Dict::new();
    for (name, value) in form_urlencoded::parse(text.as_bytes()) {
        let (name, value) = (name.as_ref(), Value::from(value.as_ref()));
        match fields.get(name) {
            Some(Value::List(earlier)) => earlier.push(value),
            Some(first) => drop(fields.insert(name, vec![first, value])),
            None => drop(fields.insert(name, value)),
        }
    }
    fields
}

pub fn text_of<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The last step of every request.
pub async fn finish(request: Request, next: Next) -> Response {
    let accepted = text_of(request.headers(), "accept").unwrap_or_default();
    let wants_yaml = accepted.contains("yaml") && !accepted.contains("json");
    let mut response = next.run(request).await;
    if let Some(Data(value)) = response.extensions_mut().remove() {
        let (kind, text) = match wants_yaml {
            true => (YAML, render(Format::Yaml, &value, &Style::new(Dict::new()))),
            false => ("application/json", to_json(&value)),
        };
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
        headers.insert(header::CONTENT_LENGTH, text.len().into());
        *response.body_mut() = text.into();
    }
    let safety = SAFETY_HEADERS.map(|(name, text)| (name, HeaderValue::from_static(text)));
    response.headers_mut().extend(safety);
    response
}

pub fn to_json(value: &Value) -> String {
    json::dump_whole(&as_json_data(value), &Default::default()).unwrap_or_else(|error| {
        serde_json::Value::from(format!("the value cannot be given as JSON: {error}")).to_string()
    })
}

impl IntoResponse for Data {
    fn into_response(self) -> Response {
        axum::Extension(self).into_response()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self(status, message) = self;
        if status.is_server_error() {
            log::error!("{message}");
        }
        let data = dict! {"status" => i64::from(status.as_u16()), "return" => message};
        (status, Data(data.into())).into_response()
    }
}

impl Problem {
    pub fn invalid(message: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, message.to_string())
    }

    pub fn forbidden(message: impl ToString) -> Self {
        Self(StatusCode::FORBIDDEN, message.to_string())
    }

    pub fn conflict(message: impl ToString) -> Self {
        Self(StatusCode::CONFLICT, message.to_string())
    }

    pub fn too_many(message: impl ToString) -> Self {
        Self(StatusCode::TOO_MANY_REQUESTS, message.to_string())
    }

    pub fn ours(message: impl ToString) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, message.to_string())
    }

    pub fn not_found(what: impl std::fmt::Display) -> Self {
        Self(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unknown(jid) => Self::not_found(format!("job {jid}")),
            StoreError::Claimed(_) | StoreError::Taken(_) | StoreError::Overtaken(_) => {
                Self::conflict(error)
            }
            StoreError::Plan(_) | StoreError::NotRunning(_) | StoreError::Unvouched(_) => {
                Self::conflict(error)
            }
            _ => Self::ours(error),
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Job(fault) => Self::invalid(fault.summary()),
            Refusal::Setting(_) | Refusal::NoHosts => Self::invalid(refusal),
            Refusal::Store(error) => error.into(),
            Refusal::NoWorker(why) => Self(StatusCode::SERVICE_UNAVAILABLE, why),
            // The fault may quote the roster.
            Refusal::Config(fault) => {
                log::error!("{}", fault.summary());
                Self::ours("the server's roster or settings are wrong; its log says how")
            }
            Refusal::Returner(_) | Refusal::NoStore => Self::ours(refusal),
        }
    }
}

impl From<library::Error> for Problem {
    fn from(error: library::Error) -> Self {
        error.0.into()
    }
}

impl From<BadArgument> for Problem {
    fn from(error: BadArgument) -> Self {
        Self::invalid(error)
    }
}

impl From<QueryError> for Problem {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Argument(error) => error.into(),
            QueryError::Store(error) => error.into(),
        }
    }
}
