//! The Kafka nodes, on librdkafka.

mod client;
mod input;
mod output;
mod security;

pub use input::{KafkaInput, KafkaStreamInput};
pub use output::KafkaOutput;
