//! A member's data: reading it, copying it, and giving its space back.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::time::Duration;

use tonic::Streaming;

use super::messages::{AlarmRequest, AlarmResponse, CompactionRequest, RangeRequest, RangeResponse, SnapshotResponse};
use super::{CHANGE_TIMEOUT, Client, KeyValue, Result};
use crate::grpc::Empty;

const DATA_TIMEOUT: Duration = Duration::from_secs(60);
/// Below the silence after which an operator gives up.
const REWRITE_TIMEOUT: Duration = Duration::from_mins(9);
/// Values are at most 1.5 MiB by default, so a page fits in a message.
const PAGE_SIZE: i64 = 128;
const KEYS_PER_PAGE: i64 = 10_000;
const CHECKSUM_SIZE: u64 = 32;
const NO_SPACE: i32 = 1;
const DEACTIVATE: i32 = 2;

/// What `etcdctl snapshot save` would write, as it arrives.
pub struct Snapshot {
    /// In bytes.
    pub size: u64,
    client: Client,
    stream: Streaming<SnapshotResponse>,
    part: io::Cursor<Vec<u8>>,
    left: u64,
}

impl Client {
    /// The latest that it knows of. It needs no quorum.
    pub fn revision(&self) -> Result<i64> {
        self.status().map(|status| status.header.revision)
    }

    /// Shows `visit` every key under `prefix` in order, a page at a time, until it breaks with a value.
    pub fn range<T>(&self, prefix: &str, visit: impl FnMut(KeyValue) -> ControlFlow<T>) -> Result<Option<T>> {
        self.pages(RangeRequest { limit: PAGE_SIZE, ..under(prefix) }, visit)
    }

    /// [`Client::range`] without the values. It needs no quorum.
    pub fn keys<T>(&self, prefix: &str, visit: impl FnMut(KeyValue) -> ControlFlow<T>) -> Result<Option<T>> {
        self.pages(RangeRequest { limit: KEYS_PER_PAGE, keys_only: true, serializable: true, ..under(prefix) }, visit)
    }

    fn pages<T>(
        &self,
        mut question: RangeRequest,
        mut visit: impl FnMut(KeyValue) -> ControlFlow<T>,
    ) -> Result<Option<T>> {
        loop {
            let page: RangeResponse = self.0.call("/etcdserverpb.KV/Range", question.clone(), DATA_TIMEOUT)?;
            let next = page.pairs.last().filter(|_| page.more).map(|last| [&last.key[..], &[0]].concat());
            match (page.pairs.into_iter().try_for_each(&mut visit), next) {
                (ControlFlow::Continue(()), Some(next)) => question.key = next,
                (flow, _) => return Ok(flow.break_value()),
            }
        }
    }

    /// Deletes every key under `prefix`.
    pub fn delete_under(&self, prefix: &str) -> Result<()> {
        self.delete_range(under(prefix))
    }

    pub fn delete(&self, key: &str) -> Result<()> {
        self.delete_range(RangeRequest { key: key.into(), ..RangeRequest::default() })
    }

    /// The two requests have their keys in the same fields.
    fn delete_range(&self, range: RangeRequest) -> Result<()> {
        self.0.call("/etcdserverpb.KV/DeleteRange", range, CHANGE_TIMEOUT).map(|Empty {}| ())
    }

    /// Has every member drop the history before the latest revision.
    pub fn compact(&self) -> Result<()> {
        let question = CompactionRequest { revision: self.revision()?, physical: true };
        let answer = self.0.call("/etcdserverpb.KV/Compact", question, REWRITE_TIMEOUT).map(|Empty {}| ());
        answer.or_else(|error| if error.says("has been compacted") { Ok(()) } else { Err(error) })
    }

    /// Has this member write its file anew. It serves nothing meanwhile.
    pub fn defragment(&self) -> Result<()> {
        self.0.call("/etcdserverpb.Maintenance/Defragment", Empty {}, REWRITE_TIMEOUT).map(|Empty {}| ())
    }

    /// Takes back every member's NOSPACE, and says whether there was one.
    pub fn clear_no_space(&self) -> Result<bool> {
        let ask =
            |question| self.0.call::<_, AlarmResponse>("/etcdserverpb.Maintenance/Alarm", question, CHANGE_TIMEOUT);
        let mut raised = ask(AlarmRequest::default())?.alarms;
        raised.retain(|it| it.alarm == NO_SPACE);
        raised.iter().try_for_each(|it| {
            ask(AlarmRequest { action: DEACTIVATE, member: it.member, alarm: NO_SPACE }).map(drop)
        })?;
        Ok(!raised.is_empty())
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        let mut stream = self.0.stream::<SnapshotResponse>("/etcdserverpb.Maintenance/Snapshot", DATA_TIMEOUT)?;
        let first = self.0.wait(DATA_TIMEOUT, stream.message())?.unwrap_or_default();
        let size = first.remaining + first.blob.len() as u64 + CHECKSUM_SIZE;
        Ok(Snapshot { size, client: self.clone(), stream, part: io::Cursor::new(first.blob), left: size })
    }
}

impl Read for Snapshot {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.part.read(buffer)?;
            if count > 0 || self.left == 0 || buffer.is_empty() {
                self.left = self.left.saturating_sub(count as u64);
                return Ok(count);
            }
            let next = self.client.0.wait(DATA_TIMEOUT, self.stream.message()).map_err(io::Error::other)?;
            self.part = io::Cursor::new(next.ok_or_else(|| io::Error::other("etcd's snapshot ends early"))?.blob);
        }
    }
}

fn under(prefix: &str) -> RangeRequest {
    // No byte of UTF-8 is 0xff, so this is past every key that starts with the prefix.
    let range_end = [prefix.as_bytes(), &[0xff]].concat();
    let key = if prefix.is_empty() { vec![0] } else { prefix.as_bytes().to_vec() };
    RangeRequest { key, range_end, ..RangeRequest::default() }
}
