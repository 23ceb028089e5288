//! Tests of whole engines, which take turns on one thread over a simulated network.

extern crate std;

mod chaos;
mod job;
mod limits;
mod network;
mod world;

use crate::algos::{Machine, Planner, Rule};
use crate::engine::Engine;
use crate::reduce::Cpu;
use alloc::vec::Vec;
use network::Port;

fn engine(port: Port, machine: Machine, rules: Vec<Rule>) -> Engine<Port> {
    #[cfg(feature = "std")]
    let cpu = Cpu::detect();
    #[cfg(not(feature = "std"))]
    let cpu = Cpu::PORTABLE;
    let peers = port.peers();
    Engine::new(port, peers, Planner::new(machine, rules), cpu, 4096)
}
