//! Writes small files in the MaxMind DB format, version 2.

use std::net::IpAddr;

use serde_json::{Value, json};

const RECORD_BITS: usize = 24;

#[derive(Clone, Copy)]
enum Link {
    Nothing,
    Node(usize),
    /// An offset among the data.
    Data(usize),
}

/// A network must come before those inside it.
pub fn database(ip_version: u8, records: &[(&str, Value)]) -> Vec<u8> {
    let (mut nodes, mut data) = (vec![[Link::Nothing; 2]], vec![]);
    for (network, record) in records {
        let (address, length) = network.split_once('/').unwrap();
        let length: usize = length.parse().unwrap();
        let (bits, length) = match address.parse().unwrap() {
            IpAddr::V4(v4) if ip_version == 4 => (u128::from(v4.to_bits()) << 96, length),
            IpAddr::V4(v4) => (v4.to_bits().into(), 96 + length),
            IpAddr::V6(v6) => (v6.to_bits(), length),
        };
        let (bit, mut node) = (|at: usize| (bits >> (127 - at)) as usize & 1, 0);
        for at in 0..length - 1 {
            node = match nodes[node][bit(at)] {
                Link::Node(next) => next,
                inherited => {
                    nodes[node][bit(at)] = Link::Node(nodes.len());
                    nodes.push([inherited; 2]);
                    nodes.len() - 1
                }
            };
        }
        nodes[node][bit(length - 1)] = Link::Data(data.len());
        encode(record, &mut data);
    }
    let number = |link: &Link| match link {
        Link::Nothing => nodes.len(),
        Link::Node(node) => *node,
        Link::Data(offset) => nodes.len() + 16 + offset,
    };
    let tree =
        nodes.iter().flatten().flat_map(|link| (number(link) as u32).to_be_bytes().into_iter().skip(1));
    let mut file = [tree.collect(), vec![0; 16], data, b"\xAB\xCD\xEFMaxMind.com".to_vec()].concat();
    let (short, int, long) = (5, 6, 9);
    let numbers = [
        ("binary_format_major_version", short, 2),
        ("binary_format_minor_version", short, 0),
        ("build_epoch", long, 1),
        ("ip_version", short, ip_version.into()),
        ("node_count", int, nodes.len() as u64),
        ("record_size", short, RECORD_BITS as u64),
    ];
    let others = [("database_type", json!("Made up")), ("description", json!({})), ("languages", json!([]))];
    control(7, numbers.len() + others.len(), &mut file);
    for (key, kind, value) in numbers {
        encode(&key.into(), &mut file);
        unsigned(kind, value, &mut file);
    }
    others
        .iter()
        .flat_map(|(key, value)| [(*key).into(), value.clone()])
        .for_each(|part| encode(&part, &mut file));
    file
}

fn control(kind: u8, size: usize, out: &mut Vec<u8>) {
    out.push(if kind < 8 { kind << 5 } else { 0 } | size.min(29) as u8);
    out.extend(kind.checked_sub(7).filter(|extended| *extended > 0));
    out.extend(size.checked_sub(29).map(|more| u8::try_from(more).unwrap()));
}

fn payload(kind: u8, bytes: &[u8], out: &mut Vec<u8>) {
    control(kind, bytes.len(), out);
    out.extend(bytes);
}

fn unsigned(kind: u8, value: u64, out: &mut Vec<u8>) {
    payload(kind, &value.to_be_bytes()[value.leading_zeros() as usize / 8..], out)
}

fn encode(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => unreachable!("the format has no null"),
        Value::Bool(value) => control(14, (*value).into(), out),
        Value::String(text) => payload(2, text.as_bytes(), out),
        Value::Number(number) if let Some(value) = number.as_u64() => {
            unsigned(if value >> 32 == 0 { 6 } else { 9 }, value, out)
        }
        Value::Number(number) if let Some(value) = number.as_i64() => {
            payload(8, &(value as i32).to_be_bytes(), out)
        }
        Value::Number(number) => payload(3, &number.as_f64().unwrap().to_be_bytes(), out),
        Value::Array(elements) => {
            control(11, elements.len(), out);
            elements.iter().for_each(|element| encode(element, out));
        }
        Value::Object(members) => {
            control(7, members.len(), out);
            for (key, member) in members {
                payload(2, key.as_bytes(), out);
                encode(member, out);
            }
        }
    }
}
