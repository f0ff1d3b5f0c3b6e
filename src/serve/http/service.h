// What the server does with a request, apart from the sockets.
#pragma once

#include <atomic>

#include "serve/http/gate.h"
#include "serve/http/meters.h"
#include "serve/http/paths.h"

namespace squall {

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string_view content_type = "application/json";
};

/// An error, in the form that the path's protocol has. The `path` may be null.
HttpResponse error_response(const ServedPath* path, int status, const std::string& reason);

/// Where models come from.
struct ModelSource {
  /// Reads the model and the graph as they are now. It is never called twice at once.
  std::function<std::shared_ptr<Answerer>()> load;
  /// Each thread that loads or answers calls this first.
  std::function<void()> prepare_thread;
};

/// Any thread may call its functions.
class Service {
 public:
  /// Loads the first model.
  Service(ServeConfig config, bool needs_token, ModelSource source);

  /// The request has been let in, and has the path's method.
  HttpResponse respond(const ServedPath& path, std::string_view content_type,
                       std::string_view body);

  /// Swaps in a model that is loaded afresh. If that fails, it logs why, and the old one stays.
  HttpResponse reload();

  /// From now on, /health says that the server is going away.
  void start_draining() { is_draining_ = true; }
  bool is_draining() const { return is_draining_; }

  Meters& meters() { return meters_; }

 private:
  std::shared_ptr<Answerer> load() const;
  HttpResponse answer(const ServedPath& path, Ask ask, std::string_view body);
  HttpResponse invoke(const ServedPath& path, std::string_view content_type, std::string_view body);
  HttpResponse describe_model() const;

  const ServeConfig config_;
  const ModelSource source_;
  const Json openapi_;
  Batcher batcher_;
  Meters meters_;
  std::mutex reloading_;
  std::atomic<bool> is_draining_ = false;
};

}  // namespace squall
