use std::fs;
use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::files::open_private;
use crate::transcript::store::part_path;

const RUN: &str = "20260101-000000-abcdef";
const HEADER: &str = "{\"time\":\"2026-01-01T00:00:00.000000Z\",\"type\":\"run\",\"version\":1}\n";

/// The records that the reader has not yet visited, in the form that `oracle` gives.
fn read_new(reader: &mut Reader) -> Vec<Value> {
    let mut seen = Vec::new();
    let visit = |record: &Record| {
        let id = record.message.and_then(|message| message.id?.as_u64());
        seen.push(json!([record.kind, record.server, record.call, id]));
        ControlFlow::Continue(())
    };
    reader.read(visit).unwrap();
    seen
}

fn oracle(line: &[u8]) -> Option<Value> {
    let record: Value = serde_json::from_str(&String::from_utf8_lossy(line)).ok()?;
    let fields = json!([
        record["type"],
        record["server"],
        record["call"],
        record["msg"]["id"]
    ]);
    (record["time"].is_string() && record["type"].is_string()).then_some(fields)
}

fn any_line() -> impl Strategy<Value = Vec<u8>> {
    let record = (
        any::<Option<String>>(),
        any::<Option<u64>>(),
        any::<u64>(),
        "[a-z好 ]{0,8}|\\PC{0,8}|.{0,8}",
    )
        .prop_map(|(server, call, id, text)| {
            let message = json!({"jsonrpc": "2.0", "result": {"text": text}, "id": id});
            let mut record = json!({"time": text, "type": "in", "server": server, "call": call, "bytes": id, "msg": message});
            // The writer leaves these out, and its lines take a faster way through the parser.
            record.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            record.to_string().into_bytes()
        });
    let torn = (record.clone(), any::<prop::sample::Index>())
        .prop_map(|(line, at)| line[..at.index(line.len())].to_vec());
    let garbage = prop::collection::vec(
        any::<u8>().prop_filter("one line", |&byte| byte != b'\n'),
        0..20,
    );
    prop_oneof![6 => record, 1 => torn, 1 => garbage]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(9), failure_persistence: None, cases: 96, ..ProptestConfig::default()
    })]

    /// Lines arrive in two pieces, files rotate, and the reader looks at any moment in between.
    #[test]
    fn a_growing_damaged_transcript_reads_as_serde_json_reads_it(
        steps in prop::collection::vec((any_line(), any::<prop::sample::Index>(), any::<[bool; 4]>()), 0..12),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let mut part = 1;
        let append = |part, bytes: &[u8]| open_private(&part_path(folder.path(), RUN, part)).unwrap().write_all(bytes).unwrap();
        append(part, HEADER.as_bytes());
        let mut reader = Reader::open(&part_path(folder.path(), RUN, part)).unwrap();
        let mut seen = Vec::new();
        for (line, split, [reads, rotates, is_crlf, reads_again]) in &steps {
            let (first, second) = line.split_at(split.index(line.len() + 1));
            append(part, first);
            if *reads {
                seen.extend(read_new(&mut reader));
            }
            append(part, &[second, if *is_crlf { b"\r\n" } else { b"\n" }].concat());
            if *rotates {
                part += 1;
                append(part, HEADER.as_bytes());
            }
            if *reads_again {
                seen.extend(read_new(&mut reader));
            }
        }
        seen.extend(read_new(&mut reader));
        let expected: Vec<_> = steps.iter().filter_map(|(line, ..)| oracle(line)).collect();
        let blank = steps.iter().filter(|(line, ..)| String::from_utf8_lossy(line).trim().is_empty()).count();
        prop_assert_eq!(reader.damaged as usize, steps.len() - expected.len() - blank);
        prop_assert_eq!(seen, expected);
    }
}

#[test]
fn a_missing_file_is_a_gap_and_a_torn_end_is_no_damage() {
    let folder = tempfile::tempdir().unwrap();
    let first = part_path(folder.path(), RUN, 1);
    fs::write(&first, HEADER).unwrap();
    fs::write(
        part_path(folder.path(), RUN, 3),
        format!("{HEADER}{{\"time\":\"20"),
    )
    .unwrap();
    let mut reader = Reader::open(&first).unwrap();
    assert_eq!(read_new(&mut reader), [json!(["gap", null, null, null])]);
    assert_eq!(reader.damaged, 0);
}
