//! Layout specs, against locations written out in full.

use super::layout;
use crate::topo::Location;
use alloc::string::ToString;
use alloc::vec::Vec;

fn column<T>(spec: &str, part: fn(&Location) -> T) -> Vec<T> {
    layout(spec).iter().map(part).collect()
}

#[test]
fn ranks_are_dealt_to_hosts() {
    let hosts = |spec| column(spec, |at| at.host);
    assert_eq!(hosts("3"), [0, 0, 0]);
    assert_eq!(hosts("2x3"), [0, 0, 0, 1, 1, 1]);
    assert_eq!(hosts("2x2, 1 : block"), [0, 0, 1, 1, 2]);
    assert_eq!(hosts("2x3:cyclic"), [0, 1, 0, 1, 0, 1]);
    assert_eq!(hosts("3,1,4:cyclic"), [0, 1, 2, 0, 2, 0, 2, 2]);
}

#[test]
fn a_seed_shuffles_the_same_ranks() {
    let mut shuffled = layout("5,2,9:l3=2:random=7");
    assert_eq!(shuffled, layout("5,2,9:l3=2:random=7"));
    assert_ne!(shuffled, layout("5,2,9:l3=2:random=8"));
    shuffled.sort_by_key(|at| (at.host, at.core));
    assert_eq!(shuffled, layout("5,2,9:l3=2"));
}

#[test]
fn ranks_fill_the_parts_of_a_host() {
    assert_eq!(column("2x4:packages=2", |at| at.package.unwrap()), [0, 0, 1, 1, 0, 0, 1, 1]);
    assert_eq!(column("5:numa=2", |at| at.numa.unwrap()), [0, 0, 0, 1, 1]);
    assert_eq!(column("2:numa=2", |at| at.l3), [None, None]);
    let spread = "8:packages=2:l3=4:spread";
    assert_eq!(column(spread, |at| at.core.unwrap()), [0, 4, 1, 5, 2, 6, 3, 7]);
    assert_eq!(column(spread, |at| at.l3.unwrap()), [0, 2, 0, 2, 1, 3, 1, 3]);
}

#[test]
fn a_bad_spec_is_explained() {
    for (spec, complaint) in [
        ("", "'' is not a number"),
        ("2x0", "'0' is not a number from 1 to 65535"),
        ("2x4x2", "'4x2' is not a number"),
        ("3,,4", "'' is not a number"),
        ("16777216x65535", "the limit is 16777216 ranks"),
        ("2x4:cylic", "'cylic' is none of block, cyclic"),
        ("2x4:random=x", "'random=x' has no seed"),
        ("2x4:l3=-1", "'-1' is not a number"),
        ("2x4:spread", "spread needs packages=N"),
    ] {
        let message = Location::of_layout(spec).unwrap_err().to_string();
        assert!(message.contains(spec) && message.contains(complaint), "{message}");
    }
}
