//! `Communicator` as a Rust program sees it, with all ranks taking turns on one thread.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::task::Poll;
use ucc::{Collective, Communicator, Cpu, Datatype, Error, ErrorKind, Op, Transport};

type Queues = HashMap<(u32, u32), VecDeque<Vec<u8>>>;

struct Port {
    rank: u32,
    queues: Rc<RefCell<Queues>>,
}

impl Transport for Port {
    const MAX_PACKET: usize = 128;

    fn send(&mut self, to: u32, head: &[u8], body: &[u8]) -> bool {
        let mut queues = self.queues.borrow_mut();
        let queue = queues.entry((self.rank, to)).or_default();
        (queue.len() < 3).then(|| queue.push_back([head, body].concat())).is_some()
    }

    fn receive(&mut self, from: u32, packet: &mut [u8]) -> Option<usize> {
        let oldest = self.queues.borrow_mut().get_mut(&(from, self.rank))?.pop_front()?;
        packet[..oldest.len()].copy_from_slice(&oldest);
        Some(oldest.len())
    }
}

fn team(size: u32) -> Vec<Communicator<Port>> {
    let queues = Rc::default();
    let port = |rank| Port { rank, queues: Rc::clone(&queues) };
    (0..size)
        .map(|rank| Communicator::new(port(rank), rank, size, Cpu::PORTABLE).unwrap())
        .collect()
}

/// Runs one call on each rank. A rank that has finished is polled no more.
fn run<'a>(
    ranks: &'a mut [Communicator<Port>],
    calls: impl IntoIterator<Item = Collective<'a>>,
) -> Result<(), Error> {
    let mut running: VecDeque<_> =
        ranks.iter_mut().zip(calls).map(|(rank, call)| rank.start(call).unwrap()).collect();
    for _ in 0..1_000_000 {
        let Some(mut call) = running.pop_front() else { return Ok(()) };
        match call.poll() {
            Poll::Ready(result) => result?,
            Poll::Pending => running.push_back(call),
        }
    }
    panic!("the ranks hang");
}

/// Every rank's destination of `len` bytes, after a call on `inputs`.
fn outputs(
    inputs: &[Vec<u8>],
    len: usize,
    call: for<'a> fn(&'a [u8], &'a mut [u8]) -> Collective<'a>,
) -> Vec<Vec<u8>> {
    let mut outputs = vec![vec![0; len]; inputs.len()];
    let calls = inputs.iter().zip(&mut outputs).map(|(src, dst)| call(src, dst));
    run(&mut team(inputs.len() as u32), calls).unwrap();
    outputs
}

fn sum<'a>(src: &'a [u8], dst: &'a mut [u8]) -> Collective<'a> {
    Collective::Allreduce { src, dst, datatype: Datatype::Uint8, op: Op::Sum }
}

#[test]
fn each_collective_gives_its_answer() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (size, block) in [(1, 5), (2, 1), (3, 700), (6, 90)] {
        let len = size * block;
        let inputs: Vec<Vec<u8>> =
            (0..size).map(|_| (0..len).map(|_| rng.u8(..)).collect()).collect();
        let total: Vec<u8> = (0..len)
            .map(|at| inputs.iter().fold(0u8, |sum, it| sum.wrapping_add(it[at])))
            .collect();

        assert_eq!(outputs(&inputs, len, sum), vec![total.clone(); size]);
        let scattered = outputs(&inputs, block, |src, dst| Collective::ReduceScatter {
            src,
            dst,
            datatype: Datatype::Uint8,
            op: Op::Sum,
        });
        assert_eq!(scattered.concat(), total);
        let gathered = outputs(&inputs, size * len, |src, dst| Collective::Allgather { src, dst });
        assert_eq!(gathered, vec![inputs.concat(); size]);
        let exchanged = outputs(&inputs, len, |src, dst| Collective::Alltoall { src, dst });
        for (rank, got) in exchanged.iter().enumerate() {
            assert!(got.chunks(block).eq(inputs.iter().map(|it| &it[rank * block..][..block])));
        }
        let (mut data, root) = (inputs.clone(), size as u32 - 1);
        let calls = data.iter_mut().map(|data| Collective::Bcast { root, data });
        run(&mut team(size as u32), calls).unwrap();
        assert_eq!(data, vec![inputs[size - 1].clone(); size]);
    }
}

#[test]
fn a_barrier_waits_for_the_last_rank() {
    let [first, last] = &mut team(2)[..] else { unreachable!() };
    let mut early = first.start(Collective::Barrier).unwrap();
    assert!((0..5000).all(|_| early.poll().is_pending()));
    let mut late = last.start(Collective::Barrier).unwrap();
    _ = (late.poll(), early.poll());
    assert_eq!((late.wait(), early.wait()), (Ok(()), Ok(())));
}

#[test]
fn a_bad_call_is_refused_and_takes_no_turn() {
    use Collective::*;
    let mut ranks = team(2);
    let (datatype, op) = (Datatype::Float32, Op::Sum);
    let mut refusal = |call: Collective<'_>| ranks[0].start(call).err().map(|error| error.kind());
    for call in [
        Allreduce { src: &[0; 8], dst: &mut [0; 4], datatype, op },
        Allreduce { src: &[0; 6], dst: &mut [0; 6], datatype, op },
        ReduceScatter { src: &[0; 8], dst: &mut [0; 8], datatype, op },
        Allgather { src: &[0; 4], dst: &mut [0; 7] },
        Alltoall { src: &[0; 3], dst: &mut [0; 3] },
        Bcast { root: 2, data: &mut [0; 4] },
    ] {
        assert_eq!(refusal(call), Some(ErrorKind::InvalidParam));
    }
    let undefined = Allreduce { src: &[0; 4], dst: &mut [0; 4], datatype, op: Op::Bxor };
    assert_eq!(refusal(undefined), Some(ErrorKind::NotSupported));
    run(&mut ranks, [Barrier, Barrier]).unwrap();

    let port = Port { rank: 2, queues: Rc::default() };
    assert!(Communicator::new(port, 2, 2, Cpu::PORTABLE).is_err());
}

#[test]
fn a_dropped_call_fails_on_its_peer_and_spares_the_next() {
    let mut ranks = team(2);
    drop(ranks[1].start(Collective::Bcast { root: 0, data: &mut [0; 4000] }).unwrap());
    let error = run(&mut ranks[..1], [Collective::Bcast { root: 0, data: &mut [1; 4000] }]);
    assert!(error.unwrap_err().to_string().contains("rank 1 gave this call up"));

    let [first, last] = &mut ranks[..] else { unreachable!() };
    let mut early = first.start(Collective::Barrier).unwrap();
    assert!((0..5000).all(|_| early.poll().is_pending()));
    let mut late = last.start(Collective::Barrier).unwrap();
    assert!((0..5000).any(|_| [late.poll(), early.poll()] == [const { Poll::Ready(Ok(())) }; 2]));
}

#[test]
fn a_leaked_call_touches_its_buffer_no_more() {
    let (mut ranks, mut data) = (team(2), [0; 8]);
    std::mem::forget(ranks[1].start(Collective::Bcast { root: 0, data: &mut data }).unwrap());
    run(&mut ranks[..1], [Collective::Bcast { root: 0, data: &mut [1; 8] }]).unwrap();
    let (mut first, mut second) = ([0], [0]);
    run(&mut ranks, [sum(&[2], &mut first), sum(&[3], &mut second)]).unwrap();
    assert_eq!((first, second, data), ([5], [5], [0; 8]));
}
