use serde_json::{Value, json};

use super::mmdb_writer::database;
use super::{on_lines, values};
use crate::support::*;

fn look_up(file: &[u8], expression: &str, addresses: &[&str]) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.write("test.mmdb", file);
    values(expression, addresses, json!({ "mmdb_databases": { "db": sandbox.path("test.mmdb") } }))
}

#[test]
fn an_address_gets_the_record_of_its_narrowest_network() {
    let wide = json!({ "country": { "iso_code": "FR", "names": { "pt-BR": "França" } }, "asn": 64500 });
    let narrow = json!({ "location": { "latitude": 48.5, "offset": -2 }, "parts": [{ "code": "A" }, {}], "is_proxy": true });
    let file = database(
        6,
        &[("10.0.0.0/8", wide.clone()), ("10.1.0.0/16", narrow.clone()), ("2001:db8::/32", wide.clone())],
    );
    let addresses = ["10.2.0.1", "10.1.0.1", "2001:db8::1", "::ffff:10.1.0.1", "11.0.0.1", "nonsense"];
    let expected = [wide.clone(), narrow.clone(), wide, narrow, Value::Null, Value::Null];
    assert_eq!(look_up(&file, "mmdb_lookup('db', line)", &addresses), expected);
    for (part, expected) in [
        (".country.iso_code", json!(["FR", null])),
        (".country IS NULL", json!([false, true])),
        (" IS NULL", json!([false, false])),
        (".parts[0].code", json!([null, "A"])),
        (".location", json!([null, { "latitude": 48.5, "offset": -2 }])),
    ] {
        assert_eq!(
            Value::from(look_up(&file, &format!("mmdb_lookup('db', line){part}"), &addresses[..2])),
            expected,
            "{part}"
        );
    }
}

#[test]
fn a_field_has_the_type_that_fits_every_record() {
    let records = [
        ("1.0.0.0/8", json!({ "n": 1, "any": 7, "id": 1 })),
        ("2.0.0.0/8", json!({ "n": 0.5, "any": { "a": [1] }, "id": u64::MAX })),
    ];
    let expected = [
        json!({ "any": "7", "id": "1", "n": 1.0 }),
        json!({ "any": r#"{"a":[1]}"#, "id": "18446744073709551615", "n": 0.5 }),
        Value::Null,
    ];
    assert_eq!(
        look_up(&database(4, &records), "mmdb_lookup('db', line)", &["1.0.0.1", "2.0.0.1", "100::1"]),
        expected
    );
}

#[test]
fn only_a_sound_file_that_the_node_names_is_read() {
    let (sandbox, file) = (Sandbox::new(), database(4, &[("1.0.0.0/8", json!({ "a": 1 }))]));
    sandbox.write("good.mmdb", &file).write("cut.mmdb", &file[20..]).write("text.mmdb", "hello");
    for (name, path, words) in [
        ("good.mmdb", "good.mmdb", "has no database named `good.mmdb`"),
        ("db", "absent.mmdb", "mmdb_databases.db"),
        ("db", "text.mmdb", "cannot read text.mmdb as a MaxMind database"),
        ("db", "cut.mmdb", "cannot read cut.mmdb as a MaxMind database"),
    ] {
        let statement = format!("SELECT mmdb_lookup('{name}', line) FROM lines_data");
        on_lines(&sandbox, &["1.0.0.1"], json!({ "statement": statement, "mmdb_databases": { "db": path } }))
            .fails(&[words]);
    }
}

#[test]
fn the_database_of_the_example_is_current() {
    let place = |code: &str, name: &str| json!({ "country": { "iso_code": code, "names": { "en": name } } });
    let places = [
        ("192.0.2.0/24", place("FR", "France")),
        ("203.0.113.0/24", place("AQ", "Antarctica")),
        ("2001:db8::/32", place("BV", "Bouvet Island")),
    ];
    let (path, made) = (repository("punchlines/data/places.mmdb"), database(6, &places));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &made).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == made, "places.mmdb is stale: test with UPDATE_DOCS=1");
}
