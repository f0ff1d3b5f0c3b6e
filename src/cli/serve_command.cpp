#include "base/error.h"
#include "cli/commands.h"

namespace squall {

Invocation serve_command() {
  Invocation invocation = job_command(Command::kServe);
  invocation.run = [](Options& /*options*/, const std::vector<Setting>& /*flags*/) {
    reject("this build has no server");
  };
  return invocation;
}

}  // namespace squall
