#include "base/progress.h"

#include <indicators/progress_bar.hpp>
#include <iostream>

#include "base/log.h"

namespace squall {

Progress::Progress(std::string label, int64_t first, int64_t total, bool on_terminal)
    : label_(std::move(label)), first_(first), total_(total) {
  if (!on_terminal) return;
  namespace option = indicators::option;
  // The library ends the line when a bar fills, so the bar is given one step more than the work.
  bar_ = std::make_unique<indicators::ProgressBar>(
      option::BarWidth{14}, option::PrefixText{label_ + " "}, option::Stream{std::cerr},
      option::MaxProgress{static_cast<size_t>(total) + 1});
}

Progress::~Progress() { clear(); }

void Progress::update(int64_t done, const std::string& detail) {
  const bool due = bar_ ? !drawn_ || since_shown_.seconds() >= 0.1 : since_shown_.seconds() >= 10;
  if (!due || done == first_) return;
  since_shown_ = {};
  const auto left =
      static_cast<int64_t>(since_start_.seconds() * double(total_ - done) / double(done - first_));
  const std::string text =
      fmt::format("{}, {}:{:02}:{:02} left", detail, left / 3600, left / 60 % 60, left % 60);
  if (!bar_) {
    log_info("{}: {}", label_, text);
    return;
  }
  bar_->set_option(indicators::option::PostfixText{text});
  bar_->set_progress(done);
  drawn_ = true;
}

void Progress::clear() {
  if (drawn_) std::cerr << "\r\033[K\r" << std::flush;
  drawn_ = false;
}

}  // namespace squall
