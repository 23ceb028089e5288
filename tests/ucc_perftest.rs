//! `ucc_perftest` under `ucc_run`: its flags, its table, and that its checks can fail.

#![cfg(feature = "std")]

use std::process::{Command, Output};
use std::{fs, io};

const UCC_RUN: &str = env!("CARGO_BIN_EXE_ucc_run");
const PERFTEST: &str = env!("CARGO_BIN_EXE_ucc_perftest");

const WITH_DATA: &str = "allgather allgatherv allreduce alltoall alltoallv bcast gather gatherv \
                         reduce reduce_scatter reduce_scatterv scatter scatterv";
const DATATYPES: &str = "int8 int16 int32 int64 int128 uint8 uint16 uint32 uint64 uint128 float16 \
                         bfloat16 float32 float64 float128 float32_complex float64_complex \
                         float128_complex";

/// A shell reads `flags`, so they may depend on the rank.
fn run(ranks: usize, flags: &str) -> Output {
    let mut command = Command::new(UCC_RUN);
    command.args(["--timeout", "120", "-n", &ranks.to_string(), "sh", "-c"]);
    command.args([&format!("exec \"$0\" -n 2 -w 1 {flags}"), PERFTEST]).output().unwrap()
}

/// The columns of each row of a run that must succeed.
#[track_caller]
fn rows(ranks: usize, flags: &str) -> Vec<Vec<String>> {
    let output = run(ranks, flags);
    assert!(output.status.success(), "{flags}: {output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let table = text.lines().skip_while(|line| !line.trim().starts_with("avg")).skip(1);
    let rows = table.take_while(|line| !line.starts_with("Total time: "));
    rows.map(|row| row.split_whitespace().map(String::from).collect()).collect()
}

#[track_caller]
fn counts(ranks: usize, flags: &str) -> Vec<usize> {
    rows(ranks, flags).iter().map(|row| row[0].parse().unwrap()).collect()
}

#[test]
fn the_header_is_libuccs() {
    let text = String::from_utf8(run(2, "-F -i -o max -d int16").stdout).unwrap();
    let header = "\
Collective:             Allreduce
Memory type:            host
Datatype:               int16
Reduction:              max
Inplace:                1
Warmup:
  small                 1
  large                 1
Iterations:
  small                 2
  large                 2

       Count        Size                Time, us                       Bus Bandwidth, GB/s
                                 avg         min         max         avg         max         min
         128         256 ";
    assert!(text.starts_with(header) && text.ends_with(" ms\n"), "{text}");
}

#[test]
fn bandwidth_follows_from_size_and_time() {
    for (name, factor) in
        [("allreduce", 1.5), ("alltoall", 0.75), ("allgather", 3.0), ("bcast", 1.0)]
    {
        let row = &rows(4, &format!("-c {name} -b 64k -F"))[0];
        let row: Vec<f64> = row.iter().map(|column| column.parse().unwrap()).collect();
        assert!(row[3] <= row[2] && row[2] <= row[4], "{row:?}");
        let expected = row[1] * factor / row[2] / 1e3;
        assert!((row[5] - expected).abs() < 0.01 + expected / 100.0, "{name}: {row:?}");
    }
    assert_eq!(rows(3, "-c barrier -b 1 -e 8")[0][..2], ["N/A", "N/A"]);
}

#[test]
fn every_collective_passes_in_every_form() {
    for name in WITH_DATA.split(' ') {
        let blocks = if name.contains("alltoall") || name.contains("scatter") { 3 } else { 1 };
        for form in
            ["-S 1", "-m shared -S 1", "-i -S 2", "-p -r 2 -M local", "-i -p -r 1 -M global"]
        {
            let flags = format!("-c {name} -b 0 -e 70k -f 41 {form}");
            assert_eq!(counts(3, &flags), [0, 1, 41, 1681, 68921].map(|count| count * blocks));
        }
        assert_eq!(counts(1, &format!("-c {name}")), [128]);
    }
}

#[test]
fn every_datatype_passes_with_every_operation() {
    for datatype in DATATYPES.split(' ') {
        let ops = ["sum", "prod", "avg", "min", "max"];
        for op in &ops[..if datatype.ends_with("complex") { 3 } else { 5 }] {
            let flags = format!("-d {datatype} -o {op} -b 1100");
            assert_eq!(counts(3, &flags), [1100]);
            // So many operands would overflow the narrow types, if they were not chosen well.
            let vectors =
                if datatype.ends_with("int8") || datatype == "bfloat16" { 300 } else { 5 };
            assert_eq!(counts(1, &format!("{flags} -c reducedt_strided -N {vectors}")), [1100]);
        }
    }
}

#[test]
fn local_operations_need_no_launcher() {
    for name in ["memcpy", "reducedt", "reducedt_strided"] {
        let output =
            Command::new(PERFTEST).args(["-c", name, "-b0", "-e4", "-N3"]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stdout).contains("           4          16 "));
    }
}

/// Ranks with different seeds expect different data, just as if the library had damaged it.
#[test]
fn a_wrong_result_fails_the_run() {
    for name in WITH_DATA.split(' ') {
        let output = run(2, &format!("-c {name} --seed $UCC_RUN_RANK"));
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{name}: {output:?}");
        assert!(complaint.contains("ucc_perftest: rank "), "{name}: {complaint}");
        assert!(complaint.contains("wrong result at index "), "{name}: {complaint}");
        assert!(String::from_utf8_lossy(&output.stdout).ends_with("max\n"), "{name}: {output:?}");
    }
}

#[test]
fn generators_give_the_counts() {
    assert_eq!(counts(2, "--gen exp:min=1k@max=4k"), [1024, 2048, 4096]);

    let matrix = |kind: &str, seed: u32| {
        let spec = format!("matrix:kind={kind}@nrep=2@token_size=2@num_tokens=50@tgt_group_size=2");
        counts(4, &format!("-c alltoallv --gen {spec} --seed {seed}"))
    };
    let elements = 50 * 2 * 2000 / 4;
    assert_eq!([matrix("normal", 1), matrix("biased", 1)], [[elements; 2]; 2]);
    for kind in ["2", "3"] {
        assert_eq!(matrix(kind, 1), matrix(kind, 1));
        assert_ne!(matrix(kind, 1), matrix(kind, 2));
    }

    let path = format!("{}/counts-{}.ptini", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let section = |rows| format!("[collective]\ntype = ALLTOALLV\ncounts = {{\n{rows}\n}}\n");
    fs::write(&path, section("1,20 # first\n300,0") + &section("0,0\n7,5")).unwrap();
    let flags = format!("-c alltoallv --gen 'file:name={path}@nrep=2'");
    assert_eq!(counts(2, &flags), [21, 0, 21, 0]);
    assert_refused(&run(3, &flags), "4 counts, where 3 ranks need 9");
    assert_refused(&run(2, &format!("{flags} -i")), "symmetric");
    fs::remove_file(path).unwrap();
}

#[track_caller]
fn assert_refused(output: &Output, reason: &str) {
    let text = String::from_utf8_lossy(&output.stderr);
    let ours: Vec<_> = text.lines().filter(|line| !line.starts_with("ucc_run: ")).collect();
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    assert!(matches!(ours[..], [line] if line.contains(reason)), "{reason}: {text}");
}

#[test]
fn bad_flags_get_one_line_from_the_whole_job() {
    for (flags, reason) in [
        ("-c scan", "-c takes one of allgather, "),
        ("-b 1x", "-b takes a number"),
        ("-b 99999999999g", "-b takes a number"),
        ("-b 8 -e 4", "below the first"),
        ("-f 1", "-f takes a number from 2"),
        ("-r 3", "from 0 to 2"),
        ("-r $((UCC_RUN_RANK * 2))", "not \"4\""),
        ("-d", "missing argument"),
        ("-x", "unknown option -x"),
        ("stray", "stray"),
        ("-m rocm", "-m takes one of host, shared, cuda, cuda-mng"),
        ("-T -c memcpy", "only a collective"),
        ("-d float32_complex -o min", "no min or max"),
        ("-p -S 1", "cannot shift"),
        ("-c reducedt -N 1", "two vectors"),
        ("--gen matrix:", "need -c alltoallv"),
        ("--gen exp:max=4", "needs min="),
        ("--gen exp:min=4@mix=8", "no setting \"mix\""),
        ("-c alltoallv --gen file:name=/no/such/file", "/no/such/file: No such file"),
    ] {
        assert_refused(&run(3, flags), reason);
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (_, closed) = io::pipe().unwrap();
    let output = Command::new(PERFTEST).arg("-h").stdout(closed).output().unwrap();
    assert!(output.stderr.is_empty(), "{output:?}");
}
