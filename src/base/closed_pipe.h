// SIGPIPE, for a process that notes signals as base/signals.h describes.
#pragma once

namespace squall {

/// Has SIGPIPE be noted like SIGTERM, unless another signal is ending the process already. A signal
/// to a whole pipeline ends its reader first, and that must not cost the writer its work.
void note_closed_pipe();

/// Whether a write has met a closed pipe since then.
bool has_pipe_closed();

}  // namespace squall
