//! Serves the page's files from inside the binary. They hold no data, so they need no login.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::Redirect;
use axum::routing::{MethodRouter, get};

macro_rules! embedded {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("web/", $path))),)*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "core/address.js",
    "core/dom.js",
    "core/format.js",
    "core/live.js",
    "core/memory.js",
    "core/request.js",
    "core/screen.js",
    "icon.svg",
    "main.js",
    "parts/changes.js",
    "parts/controls.js",
    "parts/dialog.js",
    "parts/icons.js",
    "parts/jobs.js",
    "parts/launch.js",
    "parts/layout.js",
    "parts/notices.js",
    "parts/output.js",
    "parts/rollout.js",
    "parts/shell.js",
    "parts/status.js",
    "style/controls.css",
    "style/lists.css",
    "style/results.css",
    "style/shell.css",
    "style/theme.css",
    "views/changes.js",
    "views/fleet.js",
    "views/host.js",
    "views/job/actions.js",
    "views/job/hosts.js",
    "views/job/job.js",
    "views/job/output.js",
    "views/job/plan.js",
    "views/job/result.js",
    "views/job/steps.js",
    "views/jobs.js",
    "views/login.js",
    "views/start.js",
];

/// The page's addresses are all relative to `/app`, so a proxy may put it under a prefix.
pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let page = Router::new()
        .route("/app", file("index.html", include_str!("web/index.html")))
        .route("/app/", get(async || Redirect::temporary("../app")));
    FILES.iter().fold(page, |page, (path, text)| {
        page.route(&format!("/app/{path}"), file(path, text))
    })
}

fn file<S: Clone + Send + Sync + 'static>(path: &str, text: &'static str) -> MethodRouter<S> {
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    get(move || async move { ([(CONTENT_TYPE, kind)], text) })
}
