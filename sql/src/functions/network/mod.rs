//! Functions of IPv4 and IPv6 addresses.

mod address;
mod mmdb;

use std::sync::Arc;

pub use address::{Address, Network};
use datafusion::arrow::array::BooleanArray;
use datafusion::arrow::datatypes::DataType;

use super::{Call, Function};
use crate::error::Result;
use crate::kernel::kernel;
use crate::typed::Typed;
use crate::types::STRING;

/// The name by which the optimiser knows its calls. No plugin's function can have it.
pub const CIDR_CONTAINS: &str = "cidr_contains#";

pub fn functions() -> Vec<Function> {
    vec![
        Function::scalar("cidr_contains", 2..=2, cidr_contains),
        Function::scalar("mmdb_lookup", 2..=2, mmdb::mmdb_lookup),
    ]
}

fn cidr_contains(call: Call) -> Result<Typed> {
    Ok(kernel(CIDR_CONTAINS, call.args_as(&[STRING])?, DataType::Boolean, |batch| {
        let (networks, addresses) = (batch.strings(0), batch.strings(1));
        let network = |row| Network::parse(networks.get(row)?);
        let constant = (batch.args[0].len() == 1).then(|| network(0));
        let contains = |row| {
            let network = constant.unwrap_or_else(|| network(row))?;
            Some(network.contains(Address::parse(addresses.get(row)?)?))
        };
        Ok(Arc::new((0..batch.rows).map(contains).collect::<BooleanArray>()))
    }))
}
