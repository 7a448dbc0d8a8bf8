//! `http_output`, against a server on loopback.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::support::*;

#[derive(Clone)]
struct Request {
    /// The method and the path.
    line: String,
    headers: Vec<Header>,
    body: String,
    time: Instant,
}

impl Request {
    fn header(&self, name: &'static str) -> &str {
        self.headers.iter().find(|header| header.field.equiv(name)).unwrap().value.as_str()
    }
}

struct Webhook {
    url: String,
    server: Arc<Server>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Webhook {
    /// `answer` is told how many requests have come before, and gives a status and perhaps a header.
    fn new(answer: impl Fn(usize) -> (u16, Option<&'static str>) + Send + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}/hook/s3cret", server.server_addr());
        let webhook = Self { url, server: Arc::clone(&server), requests: Arc::default() };
        let requests = Arc::clone(&webhook.requests);
        std::thread::spawn(move || {
            for (earlier, mut request) in server.incoming_requests().enumerate() {
                let body = std::io::read_to_string(request.as_reader()).unwrap();
                let (line, headers) =
                    (format!("{} {}", request.method(), request.url()), request.headers().to_vec());
                requests.lock().unwrap().push(Request { line, headers, body, time: Instant::now() });
                let (status, header) = answer(earlier);
                let mut response = Response::from_string("s3cret").with_status_code(status);
                header.into_iter().for_each(|header| response.add_header(header.parse::<Header>().unwrap()));
                drop(request.respond(response));
            }
        });
        webhook
    }

    fn accepting() -> Self {
        Self::new(|_| (200, None))
    }

    fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    fn bodies(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.body).collect()
    }

    fn node(&self, mut settings: Value) -> Value {
        settings["url"] = settings.get("url").cloned().unwrap_or(self.url.clone().into());
        node("http_output", "hook", &["rows"], settings)
    }

    /// Sends the rows of `query`, and checks that no secret is shown.
    fn run(&self, query: &str, settings: Value) -> Outcome {
        let outcome = Sandbox::new().run_with(&[sql("rows", &[], query), self.node(settings)], &["-vv"]);
        assert!(!outcome.stderr.contains("s3cret"), "{}", outcome.stderr);
        outcome
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

const THREE: &str = "SELECT id FROM range(3)";

#[test]
fn rows_go_as_json_arrays_each_with_its_own_key() {
    let webhook = Webhook::accepting();
    let settings =
        json!({ "method": "put", "batch_size": 2, "max_rows": 3, "headers": { "X-Token": "s3cret" } });
    webhook.run(THREE, settings).succeeds().says(&["in 2 request(s)"]);
    webhook.run(r#"SELECT 'a"\r\nX: y' AS `t x`, array(1) AS a"#, json!({})).succeeds();
    webhook.run("SELECT 1 AS id FROM range(2)", json!({ "batch_size": 1 })).succeeds();
    let one = r#"[{"id":1}]"#;
    assert_eq!(
        webhook.bodies(),
        [r#"[{"id":0},{"id":1}]"#, r#"[{"id":2}]"#, r#"[{"t x":"a\"\r\nX: y","a":[1]}]"#, one, one]
    );
    let requests = webhook.requests();
    assert_eq!((&*requests[0].line, &*requests[2].line), ("PUT /hook/s3cret", "POST /hook/s3cret"));
    assert_eq!(
        (requests[1].header("x-token"), requests[1].header("content-type")),
        ("s3cret", "application/json")
    );
    assert_eq!(
        requests.iter().map(|request| request.header("idempotency-key")).collect::<HashSet<_>>().len(),
        5
    );
}

#[test]
fn a_column_can_be_the_body() {
    let webhook = Webhook::accepting();
    let query = "SELECT concat('é', id) AS text, named_struct('n', id) AS object FROM range(2)";
    webhook
        .run(query, json!({ "body_column": "text", "headers": { "content-type": "text/plain" } }))
        .succeeds();
    webhook.run(query, json!({ "body_column": "object", "batch_size": 5 })).succeeds();
    assert_eq!(webhook.bodies(), ["é0", "é1", "{\"n\":0}\n{\"n\":1}\n"]);
    let requests = webhook.requests();
    assert_eq!([1, 2].map(|at| requests[at].header("content-type")), ["text/plain", "application/x-ndjson"]);
}

#[test]
fn nothing_is_sent_for_no_rows_too_many_rows_or_a_mistake() {
    let webhook = Webhook::accepting();
    webhook.run("SELECT id FROM range(0)", json!({})).succeeds();
    Sandbox::new()
        .run(&[generator("rows", json!([])), webhook.node(json!({ "body_column": "x" }))])
        .succeeds();
    for (query, settings, words) in [
        ("SELECT id FROM range(20000)", json!({ "max_rows": 19_999 }), "more than 19999 row(s)"),
        ("SELECT nullif(id, 2) AS b FROM range(3)", json!({ "body_column": "b" }), "body is NULL"),
        ("SELECT 1 AS a, 2 AS a", json!({}), "two columns are named `a`"),
        (THREE, json!({ "body_column": "ids" }), "did you mean `id`"),
        (THREE, json!({ "url": "ftp://s3cret" }), "http:// or https://"),
        (THREE, json!({ "headers": { "A": "s3cret\r\nB: c" } }), "headers.A"),
        (THREE, json!({ "headers": { "A: s3cret": "" } }), "a name holds"),
        (THREE, json!({ "headers": { "Idempotency-Key": "1" } }), "set for each request"),
        (THREE, json!({ "tls": {} }), "https://"),
    ] {
        webhook.run(query, settings).fails(&[words]);
    }
    assert!(webhook.bodies().is_empty());
}

#[test]
fn rows_of_a_statement_that_is_skipped_do_not_count() {
    let (webhook, sandbox) = (Webhook::accepting(), Sandbox::new());
    sandbox.write("none.txt", "");
    let none = node("file_input", "none", &[], json!({ "path": "none.txt", "format": "text" }));
    let rows = sql("rows", &["none"], "SELECT id FROM range(3) LEFT JOIN none_data ON id = value");
    sandbox.run(&[none, rows, webhook.node(json!({ "max_rows": 1 }))]).succeeds();
    assert!(webhook.bodies().is_empty());
}

#[test]
fn it_fires_only_after_the_other_outputs_have_committed() {
    let sandbox = Sandbox::new();
    let written = [sandbox.path("out/_SUCCESS"), sandbox.path("page.html")];
    let webhook =
        Webhook::new(move |_| (if written.iter().all(|path| path.exists()) { 200 } else { 400 }, None));
    let file = |reads| node("file_output", "file", &[reads], json!({ "path": "out", "format": "json" }));
    let (rows, failing) = (
        sql("rows", &[], THREE),
        sql("bad", &["rows"], "SELECT string(raise_error('no')) AS e FROM rows_data"),
    );
    sandbox.run(&[rows.clone(), webhook.node(json!({})), failing, file("bad")]).fails(&["no"]);
    sandbox.run(&[rows.clone(), webhook.node(json!({ "max_rows": 2 })), file("rows")]).fails(&["max_rows"]);
    assert!(webhook.bodies().is_empty() && sandbox.files("out").is_empty());
    let report = node("report", "page", &["rows"], json!({ "path": "page.html" }));
    sandbox.run(&[rows, webhook.node(json!({})), report, file("rows")]).succeeds();
    assert_eq!(webhook.bodies().len(), 1);
}

#[test]
fn a_busy_server_is_tried_again_with_the_same_key_after_the_wait_that_it_asks_for() {
    let webhook = Webhook::new(|earlier| {
        [(429, Some("Retry-After: 1")), (500, None), (503, Some("Retry-After: soon")), (204, None)][earlier]
    });
    webhook.run(THREE, json!({})).succeeds();
    let requests = webhook.requests();
    let sent: HashSet<_> =
        requests.iter().map(|request| (request.header("idempotency-key"), &request.body)).collect();
    assert_eq!((requests.len(), sent.len()), (4, 1));
    assert!((requests[1].time - requests[0].time).as_secs() >= 1);
}

#[test]
fn any_other_failure_ends_the_run() {
    for (answer, requests, words) in [
        ((400, None), 2, "400 Bad Request"),
        ((307, Some("Location: /elsewhere")), 2, "redirects are not followed"),
        ((500, None), 4, "tried 3 time(s)"),
        ((429, Some("Retry-After: Fri, 01 Jan 2100 00:00:00 GMT")), 2, "asks for a wait"),
    ] {
        let webhook = Webhook::new(move |earlier| if earlier == 0 { (200, None) } else { answer });
        webhook
            .run(THREE, json!({ "batch_size": 1, "retries": 2 }))
            .fails(&[words, "1 of 3 row(s) had been accepted"]);
        assert_eq!(webhook.bodies().len(), requests, "{words}");
    }
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://ann:s3cret@{}/?key=s3cret", silent.local_addr().unwrap());
    Webhook::accepting().run(THREE, json!({ "url": url, "timeout_seconds": 1 })).fails(&["timed out"]);
}

#[test]
fn a_proxy_is_given_the_whole_url() {
    let (webhook, proxy) = (Webhook::accepting(), Webhook::accepting());
    webhook.run(THREE, json!({ "proxy": proxy.url })).succeeds();
    assert_eq!(proxy.requests()[0].line, format!("POST {}", webhook.url));
}

#[test]
fn a_stream_repeats_an_epoch_under_the_same_keys() {
    // An outage in the middle of the first epoch, and then a refusal that stops the process.
    let webhook = Webhook::new(|earlier| (*[200, 503, 200, 400].get(earlier).unwrap_or(&200), None));
    let statement = "SELECT ip, uuid() AS id FROM (SELECT grok(value, '%{IP:ip}').ip AS ip FROM log_data) \
        JOIN list_data ON cidr_contains(network, ip)";
    let nodes = [
        node("file_stream_input", "log", &[], json!({ "path": "in", "format": "text" })),
        generator("list", json!([{ "network": "10.0.0.0/8" }])),
        sql("rows", &["log", "list"], statement),
        webhook.node(json!({ "batch_size": 1, "retries": 0 })),
    ];
    let sandbox = Sandbox::new();
    let run = || sandbox.run_with(&nodes, &["--checkpoint", "state", "--until-idle"]);
    sandbox.write("in/1.log", "10.0.0.1\n11.0.0.1\n10.0.0.2\n");
    run().fails(&["400 Bad Request"]);
    run().succeeds();
    sandbox.write("in/2.log", "11.0.0.1\n");
    run().succeeds();
    sandbox.write("in/3.log", "10.0.0.1\n");
    run().succeeds();
    let requests = webhook.requests();
    let sent: Vec<_> =
        requests.iter().map(|request| (request.header("idempotency-key"), &request.body)).collect();
    assert_eq!(sent, [0, 1, 0, 1, 0, 1, 6].map(|at| sent[at]));
    assert_eq!(sent.iter().map(|(key, _)| key).collect::<HashSet<_>>().len(), 3);
}

#[test]
fn the_example_raises_its_alerts() {
    let (webhook, sandbox) = (Webhook::accepting(), Sandbox::new());
    let mut command =
        sandbox.command(&["run", repository("punchlines/webhook/blocklist_alert.conf").to_str().unwrap()]);
    Outcome::from(command.env("WEBHOOK_URL", &webhook.url).env("WEBHOOK_TOKEN", "t").output().unwrap())
        .succeeds();
    let alerts = json!([
        { "ip": "203.0.113.66", "country": "AQ", "reason": "password guessing", "requests": 3 },
        { "ip": "2001:db8:bad::5", "country": "BV", "reason": "scanner", "requests": 2 },
    ]);
    assert_eq!(webhook.bodies(), [alerts.to_string()]);
    assert_eq!(webhook.requests()[0].header("authorization"), "Bearer t");
}
