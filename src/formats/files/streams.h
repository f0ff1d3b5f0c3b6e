// Outputs that are written to and never replaced: pipes, devices and the caller's own descriptors.
#pragma once

#include <filesystem>
#include <optional>

namespace squall {

/// Whether the path names such an output. The caller's descriptors count even where they lead to a
/// file.
bool is_stream(const std::filesystem::path& path);

/// The number in a path such as /dev/fd/3, which means something else in every process.
std::optional<int64_t> descriptor_named(const std::filesystem::path& path);

/// Opens /dev/null for each standard descriptor that is closed. Otherwise the next file or socket
/// would get its number, and the log with it.
void open_standard_streams();

/// Throws if something that was printed on standard output, or written to a pipe, has been lost.
void require_streams_written();

}  // namespace squall
