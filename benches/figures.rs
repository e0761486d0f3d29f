use std::time::Duration;

/// Each figure's runs, in the order of first mention.
#[derive(Default)]
pub struct Figures(Vec<(String, Vec<f64>)>);

impl Figures {
    pub fn add(&mut self, name: impl Into<String>, value: f64) {
        let name = name.into();
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, runs)) => runs.push(value),
            None => self.0.push((name, vec![value])),
        }
    }

    pub fn print(&mut self) {
        for (name, runs) in &mut self.0 {
            runs.sort_by(f64::total_cmp);
            println!("  {name:60} {:10.2}   {runs:.2?}", runs[runs.len() / 2]);
        }
    }
}

#[derive(Default)]
pub struct Sample {
    pub times: Vec<Duration>,
    pub elapsed: Duration,
}

impl Sample {
    pub fn per_second(&self) -> f64 {
        self.times.len() as f64 / self.elapsed.as_secs_f64()
    }

    /// In milliseconds.
    pub fn percentile(&mut self, percent: usize) -> f64 {
        self.times.sort_unstable();
        self.times
            .get(self.times.len().saturating_sub(1) * percent / 100)
            .map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
    }
}
