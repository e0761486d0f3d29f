//! A tenant that sends little goes ahead of one that floods.
//!
//! A step waits for the whole of its batch and of the one before, so its place in the writer's queue is not enough: the
//! batches must be small. That costs the busy tenant some of its rate, so it lasts only while a light one is about.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use super::sparing::is_large;

/// For this long a tenant counts as light or as busy.
const LATELY: Duration = Duration::from_secs(1);
/// A light tenant has no more submissions than this at the writer.
const LIGHT: usize = 4;
const LANE: u32 = 64;

/// About the CPU time of a whole action. Where a commit is slow, more fit in its shadow.
const STEP_TIME: Duration = Duration::from_micros(500);
const LONGEST_REST: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct RightOfWay(Mutex<Traffic>);

#[derive(Default)]
struct Traffic {
    tenants: HashMap<String, Tenant>,
    /// The last two, since any burst begins as a light tenant.
    light: [Option<(String, Instant)>; 2],
}

#[derive(Default)]
struct Tenant {
    /// Each of its submissions holds a reference.
    count: Arc<()>,
    busy_at: Option<Instant>,
    /// While it gives way.
    lane: Option<Arc<Semaphore>>,
}

/// Held until the submission is committed.
pub struct Way {
    _counted: Arc<()>,
    room: Option<OwnedSemaphorePermit>,
    large_since: Option<Instant>,
}

impl RightOfWay {
    pub async fn enter(&self, tenant: &str, document_bytes: usize, commit_time: Duration) -> Way {
        let is_large = is_large(document_bytes);
        let (_counted, lane) = self.0.lock().unwrap_or_else(PoisonError::into_inner).arrive(tenant, is_large);
        let Some(lane) = lane else { return Way { _counted, room: None, large_since: None } };
        let abreast = (commit_time.div_duration_f32(STEP_TIME) as u32).clamp(1, LANE);
        let room = lane.acquire_many_owned(if is_large { LANE } else { LANE / abreast }).await.ok();
        Way { _counted, room, large_since: is_large.then(Instant::now) }
    }
}

impl Traffic {
    /// Counts the submission, and gives the lane that it must keep to.
    fn arrive(&mut self, name: &str, is_large: bool) -> (Arc<()>, Option<Arc<Semaphore>>) {
        let (now, tenant) = (Instant::now(), self.tenants.entry(name.to_owned()).or_default());
        let is_recent = |at: &Instant| now - *at <= LATELY;
        if is_large || Arc::strong_count(&tenant.count) > LIGHT {
            tenant.busy_at = Some(now);
        }
        let is_busy = tenant.busy_at.as_ref().is_some_and(is_recent);
        self.light.iter_mut().for_each(|light| drop(light.take_if(|(known, _)| known == name)));
        if !is_busy {
            let other = self.light[0].take().or_else(|| self.light[1].take());
            self.light = [Some((name.to_owned(), now)), other];
        }
        if is_busy && self.light.iter().flatten().any(|(_, at)| is_recent(at)) {
            tenant.lane.get_or_insert_with(|| Arc::new(Semaphore::new(LANE as usize)));
        } else if let Some(lane) = tenant.lane.take() {
            // Those who wait in it go on, or newcomers would overtake them.
            lane.close();
        }
        (tenant.count.clone(), tenant.lane.clone())
    }
}

impl Drop for Way {
    /// One large document fills a batch by itself, so the next leaves the writer free for three times as long.
    fn drop(&mut self) {
        if let (Some(room), Some(since)) = (self.room.take(), self.large_since) {
            let rest = tokio::time::sleep(LONGEST_REST.min(since.elapsed() * 3));
            tokio::spawn(async move {
                rest.await;
                drop(room);
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn at_once(right: &RightOfWay, tenant: &str, bytes: usize, commit_time: Duration) -> Vec<Way> {
        std::iter::from_fn(|| right.enter(tenant, bytes, commit_time).now_or_never()).take(100).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn a_busy_tenant_is_narrowed_only_while_a_light_one_is_about() {
        let (right, quick, slow) = (RightOfWay::default(), Duration::ZERO, Duration::from_millis(8));
        assert_eq!(at_once(&right, "busy", 0, quick).len(), 100);

        drop(right.enter("light", 0, quick).await);
        let flood = at_once(&right, "busy", 0, quick);
        assert_eq!(flood.len(), 1);
        assert!(right.enter("light", 0, quick).now_or_never().is_some());
        drop(flood);
        assert_eq!(at_once(&right, "busy", 0, slow).len(), 16);

        tokio::time::advance(LATELY * 2).await;
        assert_eq!(at_once(&right, "busy", 0, quick).len(), 100);
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_gives_way_from_its_start_and_its_queue_goes_on_once_the_light_tenant_has_left() {
        let right = RightOfWay::default();
        drop(right.enter("light", 0, Duration::ZERO).await);
        let burst = at_once(&right, "burst", 0, Duration::ZERO);
        assert_eq!(burst.len(), LIGHT + 1);
        let mut queued = Box::pin(right.enter("burst", 0, Duration::ZERO));
        assert!(queued.as_mut().now_or_never().is_none());

        tokio::time::advance(LATELY * 2).await;
        drop(right.enter("burst", 0, Duration::ZERO).await);
        assert!(queued.now_or_never().is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn a_large_document_goes_alone_and_leaves_a_gap() {
        let (right, step) = (RightOfWay::default(), Duration::from_millis(10));
        drop(right.enter("light", 0, Duration::ZERO).await);
        let flood = at_once(&right, "wide", 1 << 20, Duration::ZERO);
        assert_eq!(flood.len(), 1);
        tokio::time::advance(step).await;
        drop(flood);
        let ended = Instant::now();
        right.enter("wide", 1 << 20, Duration::ZERO).await;
        assert_eq!(ended.elapsed(), step * 3);
    }
}
