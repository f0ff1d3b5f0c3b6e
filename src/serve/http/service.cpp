#include "serve/http/service.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "serve/protocol/graphstorm_protocol.h"
#include "serve/protocol/own_protocol.h"

namespace squall {
namespace {

/// Gives what `work` does, or else what `explain` makes of its refusal.
HttpResponse attempt(const ServedPath& path, const auto& work, const auto& explain) {
  try {
    return {200, text_of(blaming(Fault::kMalformed, work))};
  } catch (const Refusal& refusal) {
    return explain(refusal);
  } catch (const std::exception& error) {
    log_warning("a request to {} failed: {}", path.path, error.what());
    return error_response(&path, 500, error.what());
  }
}

}  // namespace

HttpResponse error_response(const ServedPath* path, int status, const std::string& reason) {
  if (path == nullptr || path->ask != Ask::kInvoke) return {status, text_of({{"error", reason}})};
  // GraphStorm's 401 and 403 speak of targets, and not of access.
  const bool is_denied = status == 401 || status == 403;
  return {status, text_of(graphstorm_response(is_denied ? 400 : status, "", reason))};
}

Service::Service(ServeConfig config, bool needs_token, ModelSource source)
    : config_(std::move(config)),
      source_(std::move(source)),
      openapi_(openapi_document(config_, needs_token)),
      batcher_(load(), source_.prepare_thread) {
  release_freed_pages();
}

/// A thread of its own takes OpenMP's threads and the allocator's caches with it when it ends.
std::shared_ptr<Answerer> Service::load() const {
  return std::async(std::launch::async,
                    [&] {
                      source_.prepare_thread();
                      return source_.load();
                    })
      .get();
}

HttpResponse Service::respond(const ServedPath& path, std::string_view content_type,
                              std::string_view body) {
  if (path.ask == Ask::kInvoke) return invoke(path, content_type, body);
  if (path.ask) return answer(path, *path.ask, body);
  if (path.path == "/reload") {
    if (trim(body).empty() || trim(body) == "{}") return reload();
    return error_response(
        &path, 400, "/reload takes no body. It reads the paths that the server was started with.");
  }
  if (path.path == "/model") return describe_model();
  if (path.path == "/metrics")
    return {200, meters_.text(batcher_.counts()), "text/plain; version=0.0.4; charset=utf-8"};
  if (path.path == "/openapi.json") return {200, openapi_.dump()};
  if (path.path == "/") return {200, openapi_page(openapi_), "text/html; charset=utf-8"};
  return {is_draining_ ? 503 : 200, text_of({{"status", is_draining_ ? "draining" : "ok"},
                                             {"generation", batcher_.counts().generation}})};
}

HttpResponse Service::answer(const ServedPath& path, Ask ask, std::string_view body) {
  return attempt(
      path, [&] { return batcher_.answer(parse_query(ask, body, config_)); },
      [&](const Refusal& refusal) {
        return error_response(&path, refusal.http_status(), refusal.what());
      });
}

HttpResponse Service::invoke(const ServedPath& path, std::string_view content_type,
                             std::string_view body) {
  if (lower_case(split(content_type, ";").front()) != "application/json") {
    return error_response(
        &path, 400,
        fmt::format("the Content-Type is {}, and must be application/json", quote(content_type)));
  }
  const auto work = [&] {
    Reply data = batcher_.answer(parse_invocation(body, config_));
    return graphstorm_response(200, request_uid(body), "Request processed successfully.",
                               std::move(data));
  };
  return attempt(path, work, [&](const Refusal& refusal) {
    const std::string uid = Json::accept(body) ? request_uid(body) : "";
    return HttpResponse{
        refusal.http_status(),
        text_of(graphstorm_response(graphstorm_code(refusal.fault), uid, refusal.what()))};
  });
}

HttpResponse Service::describe_model() const {
  Reply description = batcher_.model()->description();
  description["generation"] = batcher_.counts().generation;
  return {200, text_of(description)};
}

HttpResponse Service::reload() {
  const std::scoped_lock lock(reloading_);
  HttpResponse response;
  try {
    batcher_.swap(load());
    log_info("Reloaded");
    response = describe_model();
  } catch (const std::exception& error) {
    const std::string reason =
        fmt::format("the reload failed, so the old model stays: {}", error.what());
    log_warning("{}", reason);
    response = error_response(
        nullptr, dynamic_cast<const InputError*>(&error) != nullptr ? 409 : 500, reason);
  }
  meters_.count_reload(response.status == 200);
  release_freed_pages();
  return response;
}

}  // namespace squall
