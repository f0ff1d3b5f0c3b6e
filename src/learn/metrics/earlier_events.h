// A metrics file, and a folder for TensorBoard, each hold the events of one run. Another run's are
// moved aside. A run is known by its id, which is empty for one that a checkpoint without an id
// began.
#pragma once

#include <filesystem>
#include <string>

namespace squall {

/// Rejects a path that holds anything but events, such as a table or a graph's manifest.
void check_metrics_file(const std::filesystem::path& path);

/// Copies the file's lines to NAME.earlier-N beside it.
void keep_earlier_events(const std::filesystem::path& path);

/// Leaves the lines of this `run` in the file, and no others. If a later job has moved them aside,
/// they are fetched back.
void take_up_events(const std::filesystem::path& path, const std::string& run);

/// Moves the event files of any other run into a folder of their own, which TensorBoard then shows
/// beside this `run`.
void take_over_board(const std::filesystem::path& folder, const std::string& run);

}  // namespace squall
