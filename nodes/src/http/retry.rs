//! How long to wait before a request is sent again.

use std::time::{Duration, SystemTime};

use punchline_runtime::BackOff;
use reqwest::header::{HeaderMap, RETRY_AFTER};

pub const DEFAULT_RETRIES: u32 = 6;
pub const BACK_OFF: BackOff = BackOff { first: Duration::from_millis(100), longest: Duration::from_secs(30) };

pub async fn pause(earlier: u32) {
    tokio::time::sleep(BACK_OFF.pause(earlier)).await;
}

/// The wait that an answer asks for, in seconds or until a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    }
}
