punchline_udf::export![scalar!("@name@.Domain", domain)];

/// An `Err` fails the run. To take or to give NULL, use `Option`.
fn domain(address: &str) -> Result<String, String> {
    match address.rsplit_once('@') {
        Some((_, domain)) => Ok(domain.to_lowercase()),
        None => Err(format!("`{address}` is not an address")),
    }
}

#[test]
fn the_domain_is_in_lower_case() {
    assert_eq!(domain("Ada@Example.ORG"), Ok("example.org".into()));
}
