//! What a run on a client's stream does when it fails. It releases its waits, but first
//! [stops](crate::cuda::Stop) the GPU, so that no stream goes on with wrong data.

use crate::config::log::log;
use crate::cuda::{ClientStream, Flag, StreamWork};
use crate::error::{Error, Result, ensure};
use crate::runtime::offload::Run;
use crate::runtime::oob::until;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// How long a run that has failed waits for its stream to stop. That may be in the client's earlier work.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);

/// How enqueuing a run's work ended. Progress follows the run from before that, as a full queue makes
/// the post wait, but never ends it before.
#[derive(Default)]
pub(super) struct Issue {
    result: OnceLock<Result<()>>,
    _under_way: StreamWork,
}

impl Issue {
    pub fn end(&self, result: Result<()>) {
        _ = self.result.set(result);
    }

    pub fn has_ended(&self) -> bool {
        self.result.get().is_some()
    }

    /// Fails if the stream will not run all of the work.
    pub fn check(&self, stream: &ClientStream) -> Result<()> {
        self.result.get().cloned().transpose().and(check_running(stream))
    }
}

pub(super) fn check_running(stream: &ClientStream) -> Result<()> {
    ensure!(
        !stream.stop().is_requested(),
        NoResource,
        "another call's failure has stopped its GPU"
    );
    Ok(())
}

pub(super) fn request_stop(stream: &ClientStream, why: &Error) {
    if stream.stop().request() {
        log!(
            Error,
            "stopping all CUDA work on this GPU, as a stream would go on with wrong data: {why}"
        );
    }
}

/// Stops the GPU for a run that has failed, and waits until nothing can touch the run's buffers.
pub(super) async fn stop(
    run: &Run,
    (stream, issue): (&ClientStream, &Issue),
    done: Flag,
    result: &Result<()>,
    mut release: impl FnMut() -> bool,
) {
    let (Err(why), mut released) = (result, None) else { return };
    // The peers hear of it before they can be sent anything wrong.
    run.fail(why);
    request_stop(stream, why);
    // SAFETY: the caller holds the flag.
    let has_stopped = || stream.stop().was_obeyed() || unsafe { done.is_set() };
    _ = until(|| {
        let is_over = release()
            && (has_stopped()
                || released.get_or_insert_with(Instant::now).elapsed() > STOP_TIMEOUT);
        Ok(is_over && issue.has_ended() && run.with(|executor| executor.is_drained(run.task)))
    })
    .await;
}
