//! `--metrics`: a small HTTP server, on a thread of its own so that it answers while every worker is busy.

use punchline_runtime::{Error, Metrics, Result};
use tiny_http::{Header, Response, Server};

const CONTENT_TYPE: &str = "Content-Type: text/plain; version=0.0.4; charset=utf-8";

pub fn serve(address: &str, metrics: Metrics) -> Result<()> {
    // A port alone is for this machine only.
    let port: Option<u16> = address.trim_start_matches(':').parse().ok();
    let server = Server::http(port.map_or(address.to_owned(), |port| format!("127.0.0.1:{port}"))).map_err(
        |error| {
            Error::new(format!("cannot serve metrics on {address}: {error}"))
                .with_help("--metrics takes a free address, such as 127.0.0.1:9464".to_owned())
        },
    )?;
    tracing::info!("serving metrics on http://{}/metrics", server.server_addr());
    let answer =
        move || {
            for request in server.incoming_requests() {
                let (status, text) = match (request.url().split('?').next(), metrics.outage()) {
                    (Some("/metrics" | "/"), _) => (200, metrics.to_prometheus()),
                    (Some("/health" | "/healthz"), None) => (200, "ok\n".to_owned()),
                    (Some("/health" | "/healthz"), Some(component)) => {
                        (503, format!("`{component}` has an outage\n"))
                    }
                    _ => (404, "there are /metrics and /health\n".to_owned()),
                };
                let response = Response::from_data(text).with_status_code(status);
                // A client that has gone is no concern of the stream's.
                drop(request.respond(
                    CONTENT_TYPE.parse::<Header>().into_iter().fold(response, Response::with_header),
                ));
            }
        };
    std::thread::Builder::new().spawn(answer).map(drop).map_err(Error::new)
}
