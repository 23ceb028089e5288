//! Records that no rank would write. Those of real jobs are tested in `c_tests/faults/examined.c`.

use super::process::{Sample, Status};
use super::rank::Rank;
use super::{report, words};
use crate::engine::CallLog;
use crate::runtime::flight::record::{Header, Notes, Sealed};
use fastrand::Rng;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

/// Its words are mostly among a few, so that the records of a job refer to each other.
fn noise<T: FromBytes + IntoBytes>(rng: &mut Rng) -> T {
    let mut value = T::new_zeroed();
    for word in value.as_mut_bytes().as_chunks_mut().0 {
        let likely = [0, 0, 1, 1, 2, 64, 128, 1 << 32, 1 << 63, u64::MAX, rng.u64(..)];
        *word = rng.choice(likely).unwrap().to_ne_bytes();
    }
    value
}

fn noisy_sample(rng: &mut Rng) -> Sample {
    let (mut log, mut notes) = (Box::new(noise::<CallLog>(rng)), Box::new(Notes::new_zeroed()));
    log.head = if rng.bool() { 64 * rng.u64(..100) } else { log.head };
    (notes.polled, notes.failure) = (noise(rng), Sealed::new(noise(rng)));
    for at in 0..4 {
        notes.waits[at] = Sealed::new(noise(rng));
        notes.teams[at] = Sealed::new(noise(rng));
        notes.neighbours[at] = Sealed::new(noise(rng));
    }
    let head_after = if rng.bool() { log.head } else { noise(rng) };
    Sample { header: noise(rng), log, head_after, notes }
}

#[test]
fn any_records_give_a_short_report_of_plain_text() {
    let mut with_waits = 0;
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let ranks = Vec::from_iter((1..=4).map(|pid| {
            let state = rng.choice(['R', 'S', 'D', 'T', 't']).unwrap();
            let status = Status { pid, own_pid: pid, parent: 0, program: "noise".into(), state };
            let after = [noisy_sample(&mut rng)];
            let other = [noisy_sample(&mut rng)];
            Rank::new(
                &status,
                if rng.u8(..4) == 0 { &other } else { &after },
                &after,
                rng.u32(..=100),
            )
        }));
        let [brief, full] = [false, true].map(|in_full| report::write(&ranks, in_full));
        assert!(brief.lines().count() <= 30, "{brief}");
        assert!(full.chars().all(|it| it == '\n' || !it.is_control()), "{full:?}");
        with_waits += usize::from(brief.contains(", which "));
    }
    assert!(with_waits > 20, "only {with_waits} reports got as far as a wait");
}

#[test]
fn a_half_written_value_is_refused() {
    let mut rng = Rng::with_seed(1);
    let [old, new] = [(); 2].map(|()| Sealed::<Header>::new(noise(&mut rng)));
    for written in 0..=size_of_val(&new) {
        let mut torn = old;
        torn.as_mut_bytes()[..written].copy_from_slice(&new.as_bytes()[..written]);
        let is_whole = [old, new].iter().any(|it| it.as_bytes() == torn.as_bytes());
        assert_eq!(torn.get().is_some(), is_whole, "after {written} bytes");
    }
    assert!(Sealed::<Header>::new_zeroed().get().is_none());
}

#[test]
fn lists_are_short() {
    assert_eq!(words::numbers("rank", [3]), "rank 3");
    assert_eq!(words::numbers("rank", [7, 0, 2, 3, 4]), "ranks 0,2-4,7");
    assert_eq!(words::numbers("pid", (0..128).step_by(2)), "pids 0,2,...,126");
    assert_eq!(words::numbers("pid", (2..12).map(|it| it * it)), "pids 4,9,16,25,36,49 and 4 more");
}
