// The simulated ring, with a process for each rank.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "job_test.h"
#include "simulated_counts.h"
#include "simulated_links.h"

namespace squall::simt {
namespace {

using backend::Parcel;
using backend::Ring;

void expect_failure(const std::function<void()>& work, const char* words) {
  try {
    work();
    ADD_FAILURE() << "the ring did not fail";
  } catch (const std::exception& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, error.what());
  }
}

class Rings : public JobTest {
 protected:
  /// This process is rank 0.
  void on_ranks(int size, const std::function<void(Ring&, int)>& work) {
    const std::string id = backend::new_ring_id();
    std::vector<pid_t> others;
    for (int rank = size - 1; rank >= 0; --rank) {
      if (rank > 0 && others.emplace_back(fork()) != 0) continue;
      EXPECT_NO_THROW(work(*backend::join_ring({id, 0, rank, size, 30}), rank));
      if (rank == 0) break;
      std::fflush(stdout);
      _exit(HasFailure() ? 1 : 0);
    }
    for (const pid_t other : others) {
      int status = 0;
      waitpid(other, &status, 0);
      EXPECT_TRUE(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    }
  }

  static Parcel parcel(int rank, Floats values) {
    return {rank, reinterpret_cast<std::byte*>(values.data), values.size * int64_t{sizeof(float)}};
  }

  static void expect_wait_to_fail(Ring& ring, const char* words) {
    expect_failure([&] { ring.wait(*backend::mark(0)); }, words);
  }
};

/// A wait outside the ring, as a collective of Gloo is.
class Signal {
 public:
  Signal() { EXPECT_EQ(pipe(ends_.data()), 0); }
  ~Signal() { std::ranges::for_each(ends_, close); }

  void give() const { EXPECT_EQ(write(ends_[1], "", 1), 1); }
  void await() const {
    char byte = 0;
    EXPECT_EQ(read(ends_[0], &byte, 1), 1);
  }

 private:
  std::array<int, 2> ends_{};
};

TEST_F(Rings, RanksSumAndExchangeMoreThanASocketHolds) {
  constexpr int64_t kFloats = 300'000;
  for (const int size : {1, 2, 3}) {
    on_ranks(size, [&](Ring& ring, int rank) {
      const Floats sums = filled(kFloats, float(1 << rank));
      std::vector<Parcel> out, in;
      std::vector<Floats> got;
      // Nothing goes to a lower rank.
      for (int to = rank; to < size; ++to)
        out.push_back(parcel(to, filled(kFloats, float(10 * rank + to))));
      for (int from = 0; from <= rank; ++from)
        in.push_back(parcel(from, got.emplace_back(filled(kFloats, -1.0F))));
      const int64_t before = simulation::counts.ring_bytes;
      ring.exchange(out, in);
      EXPECT_EQ(simulation::counts.ring_bytes - before, 4 * kFloats * (size - 1 - rank));
      ring.sum(sums.data, kFloats);
      ring.wait(*backend::mark(0));
      EXPECT_EQ(get(sums), std::vector(kFloats, float((1 << size) - 1)));
      for (int from = 0; from <= rank; ++from)
        EXPECT_EQ(get(got[from]), std::vector(kFloats, float(10 * from + rank)));
    });
  }
}

TEST_F(Rings, ARankThatBlocksElsewhereStillDoesWhatItHasQueued) {
  const Signal summed;
  on_ranks(2, [&](Ring& ring, int rank) {
    const Floats values = filled(1, 2.0F);
    ring.sum(values.data, 1);
    if (rank == 0) summed.await();
    EXPECT_NO_THROW(ring.wait(*backend::mark(0)));
    if (rank == 1) summed.give();
    EXPECT_EQ(get(values)[0], 4);
  });
}

TEST_F(Rings, BothSidesOfAParcelMustAgreeOnItsSize) {
  on_ranks(2, [&](Ring& ring, int rank) {
    const std::vector<Parcel> one = {parcel(1 - rank, filled(2 + rank, 0.0F))}, none;
    ring.exchange(rank == 0 ? one : none, rank == 0 ? none : one);
    expect_wait_to_fail(ring, rank == 0 ? "rank 1 expects 12 bytes, and 8 are sent"
                                        : "rank 0 sends 8 bytes, and 12 are expected");
  });
}

TEST_F(Rings, RanksMustAgreeOnTheOrderOfOperations) {
  on_ranks(2, [&](Ring& ring, int rank) {
    const Floats values = filled(1, 0.0F);
    const std::array one = {parcel(0, values)};
    rank == 0 ? ring.sum(values.data, 1) : ring.exchange(one, one);
    expect_wait_to_fail(ring, "in another order");
  });
}

TEST_F(Rings, ADeadRankIsAnError) {
  on_ranks(2, [&](Ring& ring, int rank) {
    if (rank == 1) raise(SIGKILL);
    ring.sum(filled(1, 0.0F).data, 1);
    expect_wait_to_fail(ring, "rank 1 is gone");
  });
}

TEST(Links, ASilentRankIsAnErrorAtTheDeadline) {
  using simulation::Links;
  const std::string id = backend::new_ring_id();
  auto silent = std::async([&] { return Links({id, 0, 1, 2, 30}, 1); });
  Links links({id, 0, 0, 2, 30}, 1);
  const Links::Parcels none(2);
  expect_failure([&] { links.trade(Links::Operation::kSum, none, none); }, "1 is silent for 1 s");
  EXPECT_TRUE(silent.get().is_awaited());
}

}  // namespace
}  // namespace squall::simt
