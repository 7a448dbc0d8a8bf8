//! How long to wait before a request is sent again.

use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, RETRY_AFTER};

pub const DEFAULT_RETRIES: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Twice as long for each retry that has gone before.
pub fn back_off(earlier: u32) -> Duration {
    (FIRST_PAUSE * (1 << earlier.min(16))).min(LONGEST_PAUSE)
}

pub async fn pause(earlier: u32) {
    tokio::time::sleep(back_off(earlier)).await;
}

/// The wait that an answer asks for, in seconds or until a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    }
}
