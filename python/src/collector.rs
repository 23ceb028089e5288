//! The collector of a job's summary and trace, for `python -m ucc_rs`.

use pyo3::prelude::*;
use std::path::PathBuf;
use ucc::profile::{self, Outputs, Reach};

#[pyclass(module = "ucc_rs._core")]
pub struct Collector(Option<profile::Collector>);

#[pymethods]
impl Collector {
    #[new]
    fn new(summary: bool, trace: Option<PathBuf>) -> PyResult<Self> {
        Ok(Self(Some(profile::Collector::for_job(&Outputs { summary, trace }, Reach::Network)?)))
    }

    /// What the job must have in its environment.
    fn variables(&self) -> Vec<(&'static str, String)> {
        self.0.iter().flat_map(profile::Collector::variables).collect()
    }

    /// Logs the summary and writes the trace, once.
    fn finish(&mut self) -> PyResult<()> {
        Ok(self.0.take().map_or(Ok(()), profile::Collector::finish)?)
    }
}
