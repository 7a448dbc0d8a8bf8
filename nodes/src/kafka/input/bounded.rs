//! Fixed spans of a topic as a dataset.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt, stream};
use punchline_runtime::{Batches, Error, Part, Result, Scan, Source, parts};
use tokio::sync::mpsc;

use super::consumer::{Spans, Subscription};
use super::decoding::Decoding;
use super::messages::Messages;
use crate::file::off_thread;

/// The messages of `spans`, read by a consumer of their own, with those of each partition in order.
pub fn read(subscription: Subscription, mut spans: Spans, takes_headers: bool) -> Batches {
    spans.retain(|_, span| !span.is_empty());
    let (sender, mut receiver) = mpsc::channel::<RecordBatch>(2);
    let fetching = tokio::spawn(off_thread(move || {
        if spans.is_empty() {
            return Ok(());
        }
        let (consumer, mut messages) =
            (subscription.consumer()?, Messages::new(&subscription.topic.name, takes_headers));
        consumer.assign(&spans.iter().map(|(partition, span)| (*partition, span.start)).collect())?;
        while !spans.is_empty() && !sender.is_closed() {
            consumer.read_spans(&mut spans, &mut messages)?;
            messages.take()?.into_iter().for_each(|batch| drop(sender.blocking_send(batch)));
        }
        Ok(())
    }));
    let end = stream::once(async { fetching.await.map_err(Error::new)?.map(|()| stream::empty()) });
    stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(end.try_flatten()).boxed()
}

#[derive(Clone)]
pub struct Bounded {
    pub subscription: Subscription,
    pub spans: Spans,
    pub decoding: Decoding,
    pub schema: SchemaRef,
}

impl std::fmt::Debug for Bounded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Kafka({:?})", self.subscription.topic)
    }
}

#[async_trait]
impl Source for Bounded {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    async fn scan(&self, scan: Scan<'_>, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let spans: Vec<_> = self.spans.clone().into_iter().filter(|(_, span)| !span.is_empty()).collect();
        let shares = spans.chunks(spans.len().div_ceil(session.config().target_partitions()).max(1));
        let shares = shares.map(|share| -> Part {
            let (source, columns) =
                (Self { spans: share.iter().cloned().collect(), ..self.clone() }, scan.columns.to_vec());
            Box::new(move |_| {
                let (Self { subscription, spans, decoding, .. }, columns) = (source.clone(), columns.clone());
                let messages = read(subscription, spans, decoding.takes_headers());
                messages.map(move |messages| Ok(decoding.decode(&messages?)?.project(&columns)?)).boxed()
            })
        });
        Ok(parts(Arc::new(self.schema.project(scan.columns)?), shares.collect(), None))
    }

    fn with_rejected(&self) -> Option<Arc<dyn Source>> {
        let decoding = self.decoding.clone().rejecting(true);
        let schema = decoding.schema().ok()?;
        Some(Arc::new(Self { decoding, schema, ..self.clone() }))
    }
}
