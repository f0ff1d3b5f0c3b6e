#pragma once

#include <map>

#include "learn/plan/plan.h"

namespace squall {

/// Why an option can have no effect on a task.
struct Idleness {
  enum class Kind : uint8_t {
    /// It asks for something that the job cannot do.
    kRequest,
    /// It only says how a part should be that the job does not have.
    kDetail,
    kOtherTask
  };
  Kind kind;
  std::string why;
  /// The option that leaves the part out, if there is one.
  std::string cause;
};

/// By name. The options of other tasks are not listed, and those of other commands only if they
/// ask for that command's work.
std::map<std::string, Idleness> idle_options(const Plan& plan, const TaskPlan& task);

}  // namespace squall
