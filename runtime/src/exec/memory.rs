//! Keeps a run within its memory limit.

use std::sync::Arc;

use datafusion::common::resources_err;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use parking_lot::Mutex;

use crate::Erased;

/// An operator needs room for a few batches even to spill, so this much is always granted.
const FLOOR_BYTES: usize = 12 << 20;

/// Shares the limit among operators.
///
/// DataFusion's fair pool lets sorts take all of it, and they then fail for want of memory to merge
/// their rows in, which is how they spill. Here merges have a share of their own.
#[derive(Debug)]
pub(super) struct Pool {
    limit: usize,
    /// By [`Role`].
    uses: Mutex<[Use; 3]>,
}

#[derive(Debug, Default)]
struct Use {
    consumers: usize,
    bytes: usize,
}

#[derive(Clone, Copy)]
enum Role {
    Spills,
    /// It merges a sort's runs, as many at once as it is given room for.
    Merges,
    Holds,
}

impl Role {
    fn of(consumer: &MemoryConsumer) -> Self {
        match consumer.can_spill() {
            true => Self::Spills,
            false if consumer.name().starts_with("ExternalSorterMerge") => Self::Merges,
            false => Self::Holds,
        }
    }
}

impl Pool {
    pub fn new(limit: usize) -> Self {
        Self { limit, uses: Mutex::default() }
    }

    fn update(&self, consumer: &MemoryConsumer, change: impl FnOnce(&mut Use)) {
        change(&mut self.uses.lock()[Role::of(consumer) as usize])
    }
}

impl std::fmt::Display for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "punchline"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.update(consumer, |used| used.consumers += 1)
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.update(consumer, |used| used.consumers -= 1)
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.update(reservation.consumer(), |used| used.bytes += additional)
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.update(reservation.consumer(), |used| used.bytes -= shrink)
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        let (role, mut uses) = (Role::of(reservation.consumer()), self.uses.lock());
        let [spills, merges, holds] = &*uses;
        let unheld = self.limit.saturating_sub(holds.bytes);
        let most = match role {
            Role::Spills => unheld / 3 * 2 / spills.consumers.max(1),
            // A sort reserves twice its rows, and its merge needs their keys once more.
            Role::Merges => self.limit / 2 / merges.consumers.max(1),
            Role::Holds => reservation.size() + unheld.saturating_sub(spills.bytes + merges.bytes),
        };
        if reservation.size().saturating_add(additional) > most.max(FLOOR_BYTES) {
            return resources_err!(
                "{} cannot have {additional} more bytes: {uses:?}",
                reservation.consumer().name()
            );
        }
        uses[role as usize].bytes += additional;
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.uses.lock().iter().map(|used| used.bytes).sum()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

/// Makes later plans use only joins and sorts that can spill. Tells whether that is a change.
pub(crate) fn prefer_spilling(session: &mut Erased<SessionState>) -> bool {
    let mut changed = SessionState::clone(session);
    let options = changed.config_mut().options_mut();
    // With one partition, DataFusion plans a hash join whatever it is told.
    options.execution.target_partitions = options.execution.target_partitions.max(2);
    let is_news = std::mem::replace(&mut options.optimizer.prefer_hash_join, false);
    *session = changed.into();
    is_news
}

/// After [`prefer_spilling`], a sort with a large limit sorts everything: a top-N cannot spill.
#[derive(Debug)]
pub(super) struct SpillLargeTops;

impl PhysicalOptimizerRule for SpillLargeTops {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        options: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let is_large =
            |rows: &usize| !options.optimizer.prefer_hash_join && *rows > options.execution.batch_size.get();
        let rewritten = plan.transform_up(|plan| {
            let top =
                plan.downcast_ref::<SortExec>().and_then(|sort| Some((sort, sort.fetch().filter(is_large)?)));
            let Some((top, rows)) = top else { return Ok(Transformed::no(plan)) };
            let sort = SortExec::new(top.expr().clone(), Arc::clone(top.input()))
                .with_preserve_partitioning(top.preserve_partitioning());
            Ok(Transformed::yes(Arc::new(LocalLimitExec::new(Arc::new(sort), rows)) as _))
        });
        rewritten.data()
    }

    fn name(&self) -> &str {
        "SpillLargeTops"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
