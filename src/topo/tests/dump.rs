//! Locations as text and as a word.

use super::layout;
use crate::topo::{Location, dump};
use alloc::format;
use alloc::string::ToString;

#[test]
fn locations_survive_text_and_words() {
    let mut job = layout("3,70,4:random=1:packages=2:l3=5");
    job.push(Location::on_host(u32::MAX));
    assert_eq!(dump::parse(&dump::to_text(&job), Some(78)).unwrap(), job);
    assert!(job.iter().all(|&at| Location::from_word(at.host, at.to_word()) == at));
}

#[test]
fn an_edited_file_is_read() {
    let text = "\u{feff}# mine\r\n ucc-topology  1 \r\n\r\n0\t7 1 2 3 4 # first\r\n  1 0 - 5 - -";
    let first = Location { host: 7, package: Some(1), numa: Some(2), l3: Some(3), core: Some(4) };
    let second = Location { numa: Some(5), ..Location::on_host(0) };
    assert_eq!(dump::parse(text, None).unwrap(), [first, second]);
}

#[test]
fn a_fault_names_its_line() {
    let after_rank_0 = |rest| format!("ucc-topology 1\n0 0 - - - -\n{rest}");
    for (text, complaint) in [
        ("".into(), "line 1: the file ends without a rank"),
        ("\n0 0 - - - -".into(), "line 2: a topology starts with 'ucc-topology 1'"),
        ("ucc-topology 2".into(), "line 1: this release reads only version 1"),
        (after_rank_0(""), "line 2: the file ends after 1 of the job's 2 ranks"),
        (after_rank_0("1 0 - - - -\n2 0 - - - -"), "line 4: the job has only 2 ranks"),
        (after_rank_0("0 0 - - - -"), "line 3: expected rank 1, not '0'"),
        (after_rank_0("1 0 - - -"), "line 3: expected the six columns"),
        (after_rank_0("1 - - - - -"), "line 3: '-' is no host number"),
        (after_rank_0("1 0 - 65536 - -"), "line 3: '65536' is neither - nor a number"),
    ] {
        let message = dump::parse(&text, Some(2)).unwrap_err().to_string();
        assert!(message.starts_with(complaint), "{message}");
    }
}
