//! The RFC 9162 tree over a stream's events.

use keyturn_core::digest::Digest;

pub fn leaf(event: &[u8]) -> Digest {
    Digest::of_parts(&[b"\x00provetrail/event/v1\n", &(event.len() as u64).to_be_bytes(), event])
}

pub fn root(leaves: &[Digest]) -> Digest {
    match leaves {
        [] => Digest::of([]),
        [leaf] => *leaf,
        _ => {
            let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
            Digest::of_parts(&[b"\x01", &root(left).0, &root(right).0])
        }
    }
}
