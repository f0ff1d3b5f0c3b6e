#pragma once

#include "serve/http/service.h"

namespace squall {

/// Serves until a signal ends the process. SIGHUP reloads. SIGTERM, SIGINT and SIGUSR1 leave
/// `stop_seconds` for the requests that have come in, and then end it as they otherwise would.
void run_server(const ServeConfig& config, const ModelSource& source, double stop_seconds);

}  // namespace squall
