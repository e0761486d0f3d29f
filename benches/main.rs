//! Measures the built gate from outside, on Linux. `docs/performance.md` has the method and the figures.

mod backlog;
mod directory;
mod doors;
mod figures;
mod floods;
mod gate;
mod load;
mod migration;
mod neighbours;
mod nodes;
mod pages;
mod passkey;
mod pressure;
mod routed;
mod sink;
mod slow_tools;
mod teams;
mod throughput;
mod tool;

use clap::Parser;

#[derive(Parser)]
struct Options {
    /// By default all
    #[arg(value_enum)]
    scenarios: Vec<Scenario>,
    /// Each figure is the median of this many
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// Divide every count by this, for a quick look
    #[arg(long, default_value_t = 1)]
    shrink: usize,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Scenario {
    Allow,
    Release,
    Facts,
    Teams,
    Crowd,
    Neighbours,
    Routed,
    Directory,
    Postgres,
    Growth,
    Doors,
    Pages,
    Waiters,
    Overload,
    Memory,
    HungTool,
    OneAtATime,
    Expiry,
    Window,
    Paused,
    Migrate,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    rlimit::increase_nofile_limit(u64::MAX)?;
    let all = <Scenario as clap::ValueEnum>::value_variants();
    for scenario in if options.scenarios.is_empty() { all } else { &options.scenarios } {
        println!("{scenario:?}");
        let figures = &mut figures::Figures::default();
        match scenario {
            Scenario::Allow => throughput::allow(&options, figures).await,
            Scenario::Release => throughput::beside_the_last_release(&options, figures).await,
            Scenario::Routed => routed::measure(&options, figures).await,
            Scenario::Directory => directory::measure(&options, figures).await,
            Scenario::Facts => throughput::facts(&options, figures).await,
            Scenario::Teams => teams::measure(&options, figures).await,
            Scenario::Crowd => teams::crowd(&options, figures).await,
            Scenario::Neighbours => neighbours::measure(&options, figures).await,
            Scenario::Postgres => nodes::measure(&options, figures).await,
            Scenario::Growth => throughput::growth(&options, figures).await,
            Scenario::Doors => doors::measure(&options, figures).await,
            Scenario::Pages => pages::measure(&options, figures).await,
            Scenario::Waiters => pressure::waiters(&options, figures).await,
            Scenario::Overload => pressure::overload(&options, figures).await,
            Scenario::Memory => floods::memory(&options, figures).await,
            Scenario::HungTool => slow_tools::hung_tool(&options, figures).await,
            Scenario::OneAtATime => slow_tools::one_at_a_time(&options, figures).await,
            Scenario::Expiry => backlog::expiry(&options, figures).await,
            Scenario::Window => backlog::window(&options, figures).await,
            Scenario::Paused => backlog::paused(&options, figures).await,
            Scenario::Migrate => migration::measure(&options, figures).await,
        }?;
        figures.print();
    }
    Ok(())
}
