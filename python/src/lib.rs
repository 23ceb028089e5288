//! `ucc_rs._core`: the library as the Python package uses it.

mod collectives;
mod planners;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: ucc::native::Allocator = ucc::native::Allocator;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    collectives::register(module)?;
    planners::register(module)
}
