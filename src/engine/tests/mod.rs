//! Tests of whole engines, which take turns on one thread over a simulated network and GPUs.

extern crate std;

mod chaos;
mod gpu;
pub(crate) mod job;
mod limits;
mod network;
mod world;

use crate::algos::{Machine, Planner, Rule};
use crate::engine::Executor;
use crate::reduce::Cpu;
use alloc::vec::Vec;
use network::Port;

fn executor(port: Port, machine: Machine, rules: Vec<Rule>) -> Executor<Port> {
    #[cfg(feature = "std")]
    let cpu = Cpu::detect();
    #[cfg(not(feature = "std"))]
    let cpu = Cpu::PORTABLE;
    let peers = port.peers();
    let mut executor = Executor::new(port, peers, Planner { machine, rules }, cpu);
    executor.non_temporal_from = 4096;
    executor
}
