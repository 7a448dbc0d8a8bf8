//! A database for one test, which is prepared and checked with the database's own client.

use std::process::Command;
use std::time::{Duration, Instant};

use rusqlite::types::Value as Stored;
use serde_json::{Value, json};

use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Product {
    Postgres,
    MySql,
    Sqlite,
}

pub struct Database {
    pub product: Product,
    pub url: String,
    pub sandbox: Sandbox,
}

/// One of each product that is there.
pub fn databases() -> impl Iterator<Item = Database> {
    [Product::Postgres, Product::MySql, Product::Sqlite].into_iter().filter_map(Database::new)
}

pub fn servers() -> impl Iterator<Item = Database> {
    [Product::Postgres, Product::MySql].into_iter().filter_map(Database::new)
}

fn client(variable: &str, usual: &str) -> Command {
    Command::new(std::env::var(variable).unwrap_or(usual.to_owned()))
}

impl Database {
    pub fn new(product: Product) -> Option<Self> {
        let sandbox = Sandbox::new();
        let url = match product {
            Product::Postgres => server("PUNCHLINE_TEST_POSTGRES")?,
            Product::MySql => server("PUNCHLINE_TEST_MYSQL")?,
            Product::Sqlite => format!("jdbc:sqlite:{}", sandbox.path("test.db").display()),
        };
        println!("on {product:?}");
        let mut database = Self { product, url, sandbox };
        if product != Product::Sqlite {
            let name = format!("test_{}", rand::random::<u64>());
            let encoding = if product == Product::MySql { "CHARACTER SET utf8mb4" } else { "" };
            database.ask(&format!("CREATE DATABASE {name} {encoding}"));
            database.url = format!("{}/{name}", database.url.rsplit_once('/').unwrap().0);
        }
        Some(database)
    }

    pub fn parts(&self) -> reqwest::Url {
        self.url.parse().unwrap()
    }

    /// Runs statements, in which names are in double quotes, and gives their rows as `a|b`.
    #[track_caller]
    pub fn ask(&self, statements: &str) -> Vec<String> {
        let output = match self.product {
            Product::Sqlite => return self.ask_sqlite(statements),
            Product::Postgres => client("PUNCHLINE_TEST_PSQL", "psql")
                .args(["-XqAt", "--pset=null=NULL", "-d", &self.url, "-c", statements])
                .envs([("PGTZ", "UTC"), ("PGCLIENTENCODING", "UTF8")])
                .output(),
            Product::MySql => {
                let url = self.parts();
                let mode = "SET time_zone = '+00:00', sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'";
                client("PUNCHLINE_TEST_MYSQL_CLIENT", "mysql")
                    .args(["--no-defaults", "-BNr", "--default-character-set=utf8mb4", "-u", url.username()])
                    .args(["-h", url.host_str().unwrap(), "-P", &url.port().unwrap().to_string()])
                    .args([&url.path()[1..], "-e", &format!("{mode}; {statements}")])
                    .env("MYSQL_PWD", url.password().unwrap())
                    .output()
            }
        };
        Outcome::from(output.unwrap()).succeeds().stdout.lines().map(|line| line.replace('\t', "|")).collect()
    }

    fn ask_sqlite(&self, statements: &str) -> Vec<String> {
        let connection = rusqlite::Connection::open(self.sandbox.path("test.db")).unwrap();
        if !statements.starts_with("SELECT") {
            connection.execute_batch(statements).unwrap();
            return Vec::new();
        }
        let mut query = connection.prepare(statements).unwrap();
        let width = query.column_count();
        let rows = query.query_map([], |row| {
            let cells = (0..width).map(|at| match row.get_unwrap(at) {
                Stored::Null => "NULL".to_owned(),
                Stored::Integer(number) => number.to_string(),
                Stored::Real(number) => number.to_string(),
                Stored::Text(text) => text,
                Stored::Blob(bytes) => format!("{bytes:?}"),
            });
            Ok(cells.collect::<Vec<_>>().join("|"))
        });
        rows.unwrap().map(Result::unwrap).collect()
    }

    /// The first row of a query, once it has one.
    pub fn wait_for(&self, query: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            match self.ask(query).into_iter().next() {
                Some(row) => return row,
                None => assert!(Instant::now() < deadline, "no row came for {query}"),
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    pub fn tables(&self) -> Vec<String> {
        self.ask(match self.product {
            Product::Postgres => "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1",
            Product::MySql => "SHOW TABLES",
            Product::Sqlite => "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1",
        })
    }

    fn node(&self, kind: &str, name: &str, reads: &[&str], mut settings: Value) -> Value {
        if settings["url"].is_null() {
            settings["url"] = json!(self.url);
        }
        node(kind, name, reads, settings)
    }

    /// Its dataset is `db_data`.
    pub fn input(&self, settings: Value) -> Value {
        self.node("jdbc_input", "db", &[], settings)
    }

    pub fn output(&self, name: &str, reads: &str, settings: Value) -> Value {
        self.node("jdbc_output", name, &[reads], settings)
    }

    /// Shows a statement over an input, and logs what the database was asked.
    pub fn select(&self, settings: Value, statement: &str) -> Outcome {
        self.sandbox.run_with(&[self.input(settings), sql("q", &["db"], statement), show(&["q"])], &["-v"])
    }

    pub fn read(&self, settings: Value) -> Outcome {
        self.sandbox.run(&[self.input(settings), show(&["db"])])
    }

    /// Writes the rows of a statement.
    pub fn write(&self, statement: &str, settings: Value) -> Outcome {
        self.sandbox.run(&[rows(statement), vec![self.output("out", "rows", settings)]].concat())
    }

    /// Runs `nodes` with a session zone.
    pub fn run_in(&self, zone: &str, nodes: &[Value]) -> Outcome {
        let job = json!({ "settings": { "spark.sql.session.timeZone": zone }, "dag": nodes });
        self.sandbox.write("job.json", job.to_string()).punchline(&["run", "job.json"])
    }
}

/// Nodes that end in the component `rows`.
pub fn rows(statement: &str) -> Vec<Value> {
    vec![generator("seed", json!([{ "seed": 1 }])), sql("rows", &["seed"], statement)]
}

pub fn table(name: &str) -> Value {
    json!({ "dbtable": name })
}
