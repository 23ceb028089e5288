//! `ucc_rs._core`: the library as the Python package uses it.

mod collectives;
mod planners;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    collectives::register(module)?;
    planners::register(module)
}
