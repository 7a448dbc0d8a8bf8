//! The HTML page. The template escapes every value, and the page's policy lets only its own script run.

use std::path::Path;

use base64::Engine;
use minijinja::value::Value;
use minijinja::{AutoEscape, Environment, context};
use punchline_runtime::{Error, Result};
use punchline_sql::{Settings, time};
use sha2::{Digest, Sha256};

use super::format;
use super::section::{LONGEST_CELL, Section};

const FRAME: &str = include_str!("page.html");
const SECTIONS: &str = include_str!("sections.html");
const CHART: &str = include_str!("chart.html");
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("sort.js");

pub fn render(
    title: &str,
    sections: &[Section],
    archive: Option<&Path>,
    settings: &Settings,
) -> Result<String> {
    let environment = environment();
    let sections = sections.iter().map(|section| {
        let Section { dataset, is_skipped, rows, shown, columns, chart, .. } = section;
        let chart =
            chart.as_ref().map(|chart| environment.render_str(CHART, context! { chart, rows, shown }));
        let chart = chart.transpose().map_err(failed)?.map(Value::from_safe_string);
        let is_cut = columns.iter().any(|column| column.is_cut);
        Ok(context! { heading => heading(dataset), dataset, is_skipped, rows, shown, columns, chart, is_cut })
    });
    let sections = sections.collect::<Result<Vec<_>>>()?;
    let archive = archive.and_then(Path::file_name).map(|name| name.to_string_lossy());
    fill(SECTIONS, title, context! { sections, archive, longest_cell => LONGEST_CELL }, settings)
}

/// A whole page, whose main part is `template` filled from `content`.
pub fn fill(template: &str, title: &str, content: Value, settings: &Settings) -> Result<String> {
    let environment = environment();
    let page = context! {
        title,
        main => Value::from_safe_string(environment.render_str(template, &content).map_err(failed)?),
        sections => content.get_attr("sections").ok().filter(Value::is_true).unwrap_or(Value::from(Vec::<Value>::new())),
        made => made(settings),
        style => Value::from_safe_string(STYLE.to_owned()),
        script => Value::from_safe_string(SCRIPT.to_owned()),
        script_hash => base64::engine::general_purpose::STANDARD.encode(Sha256::digest(SCRIPT)),
    };
    environment.render_str(FRAME, page).map_err(failed)
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.add_filter("commas", format::count);
    environment.add_filter("percent", |share: f64| format!("{share:.3}%"));
    environment
}

fn failed(error: minijinja::Error) -> Error {
    Error::new(format!("cannot make the page: {error}"))
}

/// `sales_by_month` as `Sales by month`.
fn heading(dataset: &str) -> String {
    let mut characters = dataset.chars().map(|c| if c == '_' { ' ' } else { c });
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// The minute of the run, in its time zone.
fn made(settings: &Settings) -> String {
    let mut now = String::new();
    time::write_timestamp(settings.now.timestamp_micros(), settings.zone, &mut now);
    format!("{} {}", now.rsplit_once(':').map_or("", |(minute, _)| minute), settings.zone_name)
}
