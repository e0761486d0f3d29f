//! The time. Nodes that share a database follow its clock, so that a lease ends at the same moment for all of them.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use keyturn_base::digest::Digest;
use keyturn_base::time::{SteadyTime, Time};
use rustix::time::{ClockId, clock_gettime};

/// A difference this small is noise, and following it would make the time wobble.
const TOLERANCE: Duration = Duration::from_millis(20);

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
/// The database's time at `ORIGIN`, or 0 where the machine's own clock counts.
static DATABASE_AT_ORIGIN: AtomicI64 = AtomicI64::new(0);

#[expect(clippy::disallowed_methods, reason = "this is the one place that reads the clock")]
pub fn now() -> Time {
    match DATABASE_AT_ORIGIN.load(Ordering::Relaxed) {
        0 => Time(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default(),
        origin => Time(origin) + ORIGIN.elapsed(),
    }
}

/// For what must not be fooled by a clock that is set back.
pub fn steady() -> SteadyTime {
    /// The most that the time has been ahead of the uptime.
    static LEAD: AtomicI64 = AtomicI64::new(i64::MIN);
    static BOOT: LazyLock<u64> = LazyLock::new(|| {
        // Where the system does not name its boot, this process stands for it.
        let name = std::fs::read("/proc/sys/kernel/random/boot_id");
        let name = name.unwrap_or_else(|_| format!("{} {}", std::process::id(), now()).into());
        Digest::of(name).0.first_chunk().copied().map_or(0, u64::from_be_bytes)
    });
    // Each goes on while the machine sleeps.
    #[cfg(target_os = "linux")]
    let uptime = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let uptime = clock_gettime(ClockId::Monotonic);
    let uptime_ms = (Time(0) + Duration::try_from(uptime).unwrap_or_default()).0;
    let lead = now().0 - uptime_ms;
    SteadyTime { boot: *BOOT, uptime_ms, time: Time(uptime_ms + LEAD.fetch_max(lead, Ordering::Relaxed).max(lead)) }
}

/// The database read `told` at some moment within the last `round_trip`. The time moves only as far as that proves.
pub(crate) fn follow(told: Time, round_trip: Duration) {
    let (believed, elapsed) = (now(), ORIGIN.elapsed());
    let is_possible = (told - TOLERANCE..=told + round_trip + TOLERANCE).contains(&believed);
    let time = if is_possible { believed } else { believed.clamp(told, told + round_trip) };
    if !is_possible || DATABASE_AT_ORIGIN.load(Ordering::Relaxed) == 0 {
        DATABASE_AT_ORIGIN.store((time - elapsed).0, Ordering::Relaxed);
    }
    // So that a node which has stepped nothing yet also knows how far the time had come.
    steady();
}
