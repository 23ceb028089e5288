//! The planners' edge: Python's numbers in, lists out. Planning runs with the GIL released.

use pyo3::exceptions::{PyMemoryError, PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyList};
use ucc::planners::{self, Algorithm, Lists, PackOptions};
use ucc::{Error, ErrorKind};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(pack, module)?)?;
    module.add_function(wrap_pyfunction!(pack_epoch, module)?)?;
    module.add_function(wrap_pyfunction!(split, module)?)
}

/// What to pack, read from the attributes of a `ucc_rs.packing._Problem`.
#[derive(FromPyObject)]
struct Problem<'py> {
    lengths: Bound<'py, PyList>,
    costs: Option<Bound<'py, PyList>>,
    capacity: u64,
    algorithm: String,
    min_bin_count: i64,
    bin_count_multiple: i64,
    even_load: bool,
    seed: u64,
}

impl<'py> Problem<'py> {
    fn solve(
        &self,
        seed: u64,
        plan: impl FnOnce(&[u64], &PackOptions<'_>) -> Result<Lists, Error> + Send,
    ) -> PyResult<Bound<'py, PyList>> {
        let py = self.lengths.py();
        if u32::try_from(self.lengths.len()).is_err() {
            return Err(PyValueError::new_err("there are over 2^32 - 1 items"));
        }
        let lengths: Vec<u64> = numbers(&self.lengths, "length", "an integer", |it| it.extract())?;
        let costs = match &self.costs {
            Some(costs) => Some(numbers(costs, "cost", "a number", |it| it.extract())?),
            None if self.even_load => {
                Some(planners::collect(lengths.iter().map(|&it| it as f64)).map_err(exception)?)
            }
            None => None,
        };
        let options = PackOptions {
            algorithm: algorithm(&self.algorithm, seed)?,
            capacity: self.capacity,
            min_bin_count: self.min_bin_count,
            bin_count_multiple: self.bin_count_multiple,
            even_load: self.even_load,
            costs: costs.as_deref(),
        };
        let bins = py.detach(|| plan(&lengths, &options)).map_err(exception)?;
        PyList::new(py, bins.iter())
    }
}

#[pyfunction]
fn pack(problem: Problem<'_>) -> PyResult<Bound<'_, PyList>> {
    problem.solve(problem.seed, planners::pack)
}

#[pyfunction]
fn pack_epoch(
    problem: Problem<'_>,
    rank: usize,
    epoch: u64,
    shuffle: bool,
) -> PyResult<Bound<'_, PyList>> {
    let seed = planners::mix(problem.seed, epoch);
    problem.solve(seed, |lengths, options| {
        planners::epoch(lengths, options, rank, shuffle.then_some(seed))
    })
}

#[pyfunction]
fn split(layers: Vec<(String, f64)>, n_stages: u64) -> PyResult<Vec<usize>> {
    planners::split(&layers, n_stages).map_err(exception)
}

fn algorithm(name: &str, seed: u64) -> PyResult<Algorithm> {
    let known = [
        ("concatenative", Algorithm::Concatenative),
        ("first_fit_decreasing", Algorithm::FirstFitDecreasing),
        ("first_fit_shuffle", Algorithm::FirstFitShuffle { seed }),
        ("modified_first_fit_decreasing", Algorithm::ModifiedFirstFitDecreasing),
    ];
    let found = known.iter().find(|entry| entry.0.eq_ignore_ascii_case(name));
    found.map(|entry| entry.1).ok_or_else(|| {
        let names = known.map(|entry| entry.0).join(", ");
        PyValueError::new_err(format!("algorithm '{name}' is none of {names}"))
    })
}

/// Converts the `role` of each item, and names the first that is not of the `kind` wanted.
fn numbers<T>(
    values: &Bound<'_, PyList>,
    role: &str,
    kind: &str,
    convert: impl Fn(&Bound<'_, PyAny>) -> PyResult<T>,
) -> PyResult<Vec<T>> {
    let py = values.py();
    let number = |(item, value): (usize, Bound<'_, PyAny>)| {
        let complaint = |why: &str| format!("item {item} has the {role} {value:?}, which is {why}");
        let wrong_type = || PyTypeError::new_err(complaint(&format!("not {kind}")));
        // Truth values are a mask that was passed by mistake.
        if value.is_instance_of::<PyBool>() {
            return Err(wrong_type());
        }
        convert(&value).map_err(|why| {
            if why.is_instance_of::<PyOverflowError>(py) {
                PyValueError::new_err(complaint("negative or too large"))
            } else {
                let error = wrong_type();
                error.set_cause(py, Some(why));
                error
            }
        })
    };
    let mut numbers = planners::with_room(values.len()).map_err(exception)?;
    for value in values.iter().enumerate() {
        numbers.push(number(value)?);
    }
    Ok(numbers)
}

fn exception(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::NoMemory => PyMemoryError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}
