#include "serve/http/batcher.h"

#include <latch>

#include "support/bad_input.h"

namespace squall {
namespace {

/// Replies with its name and the size of the batch, once it is released.
struct HeldModel final : Answerer {
  explicit HeldModel(const char* name) : name(name) {}

  void answer(std::span<Errand* const> errands) override {
    released.wait();
    for (Errand* errand : errands) {
      errand->reply = Reply::array({name, errands.size()});
      if (errand->query.type == "bad") errand->error = std::make_exception_ptr(InputError("bad"));
    }
  }
  const Reply& description() const override { return name; }

  Reply name;
  std::latch released{1};
};

TEST(Batcher, JoinsWhatWaitsAndFinishesABatchOnItsOwnModel) {
  const auto old = std::make_shared<HeldModel>("old"), fresh = std::make_shared<HeldModel>("new");
  Batcher batcher(old, [] {});
  const auto ask = [&](const char* type) {
    return std::async(std::launch::async,
                      [&batcher, type] { return text_of(batcher.answer({.type = type})); });
  };
  auto first = ask("");
  while (batcher.counts().batches == 0) std::this_thread::yield();
  auto second = ask(""), third = ask("bad");
  while (batcher.counts().waiting < 2) std::this_thread::yield();
  batcher.swap(fresh);
  old->released.count_down();
  fresh->released.count_down();
  EXPECT_EQ(first.get(), R"(["old",1])");
  EXPECT_EQ(second.get(), R"(["new",2])");
  expect_rejected([&] { third.get(); }, {"bad"});
  EXPECT_EQ(old.use_count(), 1);
}

}  // namespace
}  // namespace squall
