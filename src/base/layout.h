#pragma once

namespace squall {

/// The shape of a job, and one rank's place in it. Ranks are numbered host by host.
struct Layout {
  int hosts = 1;
  int ranks_per_host = 1;
  int rank = 0;

  int world_size() const { return hosts * ranks_per_host; }
  int host() const { return rank / ranks_per_host; }
  int local_rank() const { return rank % ranks_per_host; }
};

}  // namespace squall
