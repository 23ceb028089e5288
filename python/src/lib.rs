//! `ucc_rs._core`: the library as the Python package uses it.

mod collectives;
mod collector;
mod planners;

use pyo3::exceptions::PyLookupError;
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: ucc::native::Allocator = ucc::native::Allocator;

/// What `ucc_info --job` prints.
#[pyfunction]
#[pyo3(signature = (pid, in_full))]
fn jobs(py: Python<'_>, pid: Option<u32>, in_full: bool) -> PyResult<String> {
    let report = py.detach(|| ucc::inspect::jobs(pid, in_full));
    report.map_err(|why| PyLookupError::new_err(why.to_string()))
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(jobs, module)?)?;
    collectives::register(module)?;
    module.add_class::<collector::Collector>()?;
    planners::register(module)
}
